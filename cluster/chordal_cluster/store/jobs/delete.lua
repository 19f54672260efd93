-- Removes all that an ended job stored. A damaged job may have keys that it no longer knows of,
-- so the first call only returns where they would be.
-- Keys: job, work, ready.
local root = root_of(job)
if damage_of(root) and not arg.purged then
  local prefixes = {}
  for _, each in ipairs(tree(root)) do
    table.insert(prefixes, key.work(each, ''))
    table.insert(prefixes, key.ready(each, ''))
  end
  return {leftovers = prefixes}
end
local state = get(root, 'state')
if SETTLED[state] then delete(root, arg.by) end
return {state = state}
