-- The archiver's step. Takes what is due, and renews what it is `busy` with. What an archiver had
-- when it died comes due again after a lease.
-- Keys: job, ended, loaded, expired, blob_holds, blob_users, blob_counts, trash, store_waiters, archiver.
local team, taken, room = arg.team, {}, arg.room
local lists = {
  {'archive', key.ended(team), arg.archive_ms}, {'archive', key.loaded(team), arg.loaded_ms},
  {'delete', key.expired(team), 0},
}
for _, list in ipairs(lists) do
  local task, name, wait_ms = unpack(list)
  for _, id in ipairs(arg.busy) do call('ZADD', name, 'XX', 'GT', now - wait_ms + arg.lease_ms, key.job(team, id)) end
  for _, root in ipairs(call('ZRANGE', name, '-inf', now - wait_ms, 'BYSCORE', 'LIMIT', 0, room)) do
    call('ZADD', name, now - wait_ms + arg.lease_ms, root)
    taken[#taken + 1], room = {task, id_of(root)}, room - 1
  end
end

for _, hold in ipairs(call('ZRANGE', key.blob_holds(team), '-inf', now, 'BYSCORE', 'LIMIT', 0, 10)) do end_hold(team, hold) end
local counts = key.blob_counts(team)
local is_to_count = exists(key.blob_users(team)) and (arg.is_counting or num(counts, 'due') <= now)
if is_to_count then set(counts, 'due', now + arg.count_ms) end
return {
  jobs = taken, is_to_count = is_to_count, is_listed = get(key.archiver(team), 'listed') ~= nil,
  has_trash = not backup and call('ZCOUNT', key.trash(team), '-inf', now) > 0,
  has_waiters = call('ZCOUNT', key.store_waiters(team), '-inf', now) > 0,
  has_error = get(key.archiver(team), 'error') ~= nil,
}
