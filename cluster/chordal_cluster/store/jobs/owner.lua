-- The scope of the job, or of the request, that has a whole id in a team. Null if there is none.
-- Keys: job, request, ids, jobs.
-- Flags: reads.
if arg.is_request then
  need_request(arg.team, arg.id)
  local asked = pick(key.request(arg.team, arg.id), {'job', 'kind', 'group', 'for_customer'})
  return asked.job and {
    scope = get(key.job(arg.team, asked.job), 'scope'), team = arg.team, kind = asked.kind,
    group = asked.group, for_customer = asked.for_customer ~= nil,
  }
end
local job = key.job(arg.team, arg.id)
local listed = call('ZRANGE', key.ids(arg.team), '[' .. arg.id .. ' ', '(' .. arg.id .. '!', 'BYLEX', 'LIMIT', 0, 1)[1]
if listed then
  job = string.match(listed, ' (.*)$')
elseif not (stub_of(job) or call('ZSCORE', key.jobs(arg.team), job)) then
  return nil
end
return {scope = (stub_of(root_of(job)) or pick(job, {'scope'})).scope, team = (names_of(job)), is_root = root_of(job) == job}
