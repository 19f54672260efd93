-- Removes all that an ended job stored. A damaged job may have keys that it no longer knows of,
-- so the first call only returns where they would be.
-- Keys: job, work, ready.
local job = root_of(key.job(arg.team, arg.job))
if damage_of(job) and not arg.purged then
  local prefixes = {}
  for _, each in ipairs(tree(job)) do
    table.insert(prefixes, key.work(each, ''))
    table.insert(prefixes, key.ready(each, ''))
  end
  return {leftovers = prefixes}
end
local state = get(job, 'state')
if SETTLED[state] then delete(job) end
return {state = state}
