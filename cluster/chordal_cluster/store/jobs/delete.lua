-- Removes all that an ended job stored. A damaged job may have keys that it no longer knows of,
-- so the first call only returns where they would be.
-- Keys: job, work, ready, expired.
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
-- It may have been resumed since it was found to be past its retention.
if arg.expired and not call('ZSCORE', key.expired(arg.team), root) then return {} end
if arg.expired then call('ZREM', key.expired(arg.team), root) end
if SETTLED[state] then delete(root, not (arg.expired and get(root, 'unlisted')) and arg.by) end
return {state = state}
