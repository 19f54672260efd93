-- Takes objects to delete, after dropping those that are `deleted`. With `only_look`, it takes none.
-- If the caller dies, they come
-- due again after a lease. A backup may need any of them, so none is taken during one.
-- Keys: trash, blob_names.
local list = key.trash(arg.team)
for _, name in ipairs(arg.deleted) do call('ZREM', list, name) end
local due, taken = (backup or arg.only_look) and {} or call('ZRANGE', list, '-inf', now, 'BYSCORE', 'LIMIT', 0, 1000, 'WITHSCORES'), {}
for i = 1, #due, 2 do
  if due[i + 1] ~= '0' then retire_object(arg.team, due[i]) end
  call('ZADD', list, now + arg.lease_ms, due[i])
  taken[#taken + 1] = due[i]
end
return {taken = taken, left = call('ZCOUNT', list, '-inf', now + 2 * HOLD_MS), is_backing_up = backup ~= false}
