-- When each of these jobs was made, for those that still exist. Each is named '<team>:<id>'.
-- Keys: job.
-- Flags: reads.
local found = {}
for _, name in ipairs(arg.jobs) do
  local team, id = string.match(name, '^([^:]*):?(.*)$')
  found[name] = fields_of(key.job(team, id), {'created_at'}).created_at
end
return found
