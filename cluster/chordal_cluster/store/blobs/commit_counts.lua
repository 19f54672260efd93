-- Takes changes out of Redis, now that new counts in the store have them. A blob that is `unused`
-- there goes to the trash, unless it has a new user or is held. Returns false if others came first.
-- Keys: blob_counts, blob_users, blob_holders, blob, trash.
local team = arg.team
local counts, users, list = key.blob_counts(team), key.blob_users(team), key.trash(team)
local is_valid = get(counts, 'version') == arg.version
for _, name in ipairs(arg.written) do
  is_valid = is_valid and (tonumber(call('ZSCORE', list, name) or 0) > now + 2 * HOLD_MS)
end
if not is_valid then
  for _, name in ipairs(arg.written) do call('ZADD', list, 'XX', 0, name) end
  return false
end

add(counts, 'version', 1)
if arg.root then set(counts, 'root', arg.root) else unset(counts, 'root') end
for _, name in ipairs(arg.written) do call('ZREM', list, name) end
for _, name in ipairs(arg.replaced) do trash(team, name) end
for id, change in pairs(arg.changes) do
  if add(users, id, 0 - change) == 0 then
    local is_free = arg.unused[id] and not get(key.blob_holders(team), id)
    if is_free then
      call('UNLINK', key.blob(team, id))
      trash(team, object_of(team, id))
    end
    -- One that is still in Redis stays listed, to be moved.
    if not exists(key.blob(team, id)) then unset(users, id) end
  end
end
return true
