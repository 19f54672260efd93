-- Hands back work that needs the object store. The archiver wakes it once that answers.
-- Keys: work, blocked, store_waiters.
-- Flags: leased.
end_lease(work)
if arg.number > 0 then emit_for(work, 'subtask_parked', {reason = 'it waits for the store'}) end
set(key.blocked(root_of(job)), work, arg.reason)
-- The store may answer the archiver and not this work's processes, so each wait is longer.
local tries = add(work, 'store_waits', 1)
call('ZADD', key.store_waiters(home_of(job)), now + math.min(250 * 2 ^ tries, 60000), work)
delay(work, 600000)
