-- The root jobs that have not ended, of every team.
-- Keys: teams, active.
-- Flags: reads, any-format.
local found = {}
for _, team in ipairs(call('SMEMBERS', key.teams)) do
  for _, job in ipairs(call('SMEMBERS', key.active(team))) do found[#found + 1] = root_of(job) == job and {names_of(job)} or nil end
end
return found
