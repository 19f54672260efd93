-- A root job's tree and requests, and what its forks' old record holds of jobs that are gone.
-- Keys: job, requests, ids.
local root = key.job(arg.team, arg.job)
require_whole(true)
local found = {tree = {}, requests = {}, effects = {}, refusals = {}}
for i, job in ipairs(tree(root)) do
  local team, id = names_of(job)
  found.tree[i] = {team = team, id = id}
end
for i, request in ipairs(call('SMEMBERS', key.requests(root))) do
  local asked = pick(request, {'id', 'about', 'body', 'work', 'verdict', 'closed_at'})
  local job, number = split(asked.work)
  asked.number, asked.asker_team, asked.asker = number, names_of(job)
  local is_current = cjson.decode(get(asked.work, 'asked') or '{}')[asked.about] == request
  local said = is_current and cjson.decode(get(asked.work, 'resolutions') or '{}')[asked.about]
  asked.corrected = said and said.arguments or nil
  found.requests[i] = asked
end

local function is_gone(id)
  return #call('ZRANGE', key.ids(arg.team), '[' .. id .. ' ', '(' .. id .. '!', 'BYLEX') == 0
end
for field, value in pairs(get(root, 'forks') and all_of(get(root, 'forks')) or {}) do
  local kind, line = string.match(field, '^(%a+):(.*)$')
  if kind == 'refused' then table.insert(found.refusals, value) end
  for _, effect in ipairs(kind == 'effects' and cjson.decode(value) or {}) do
    if is_gone(string.match(effect.place, '^[^:]*')) then table.insert(found.effects, {line, effect.record}) end
  end
end
return found
