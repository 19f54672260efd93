-- Wakes a page of the work that waits for the store. Returns whether there was any.
-- Keys: store_waiters, blocked.
local waiters = key.store_waiters(arg.team)
local due = call('ZRANGE', waiters, '-inf', now, 'BYSCORE', 'LIMIT', 0, 500)
for _, work in ipairs(due) do
  call('ZREM', waiters, work)
  local job = split(work)
  if get(work, 'state') == 'delayed' and get(key.blocked(root_of(job)), work) then guarded(job, move, work, 'ready') end
end
return #due > 0
