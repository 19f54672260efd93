-- Jobs, or requests, whose id starts with a prefix. Of archived ones, it finds only a whole id.
-- Keys: request_ids, ids, request, jobs, job, archived, archived_requests.
-- Flags: reads.
local found = {}
for _, team in ipairs(arg.teams) do
  local index = arg.requests and key.request_ids(team) or key.ids(team)
  local from, to = '[' .. arg.prefix, '(' .. arg.prefix .. '\255'
  for _, entry in ipairs(call('ZRANGE', index, from, to, 'BYLEX', 'LIMIT', 0, 5)) do
    local id, stored = string.match(entry, '^(%S+) (.*)$')
    found[#found + 1] = {id = id, team = arg.requests and team or (names_of(stored))}
  end
  local archived = arg.requests and key.archived_requests(team) or key.archived(team)
  -- A whole id finds its own even if Redis has lost the list of ids.
  local is_whole = get(archived, arg.prefix) or #found == 0 and (
    arg.requests and get(key.request(team, arg.prefix), 'id')
    or not arg.requests and call('ZSCORE', key.jobs(team), key.job(team, arg.prefix)))
  if is_whole then found[#found + 1] = {id = arg.prefix, team = team} end
end
return found
