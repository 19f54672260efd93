-- Keeps an event for a job, and wakes the work that waits for it. Returns 'stored', or the state of
-- a job that has ended, or 'taken' if its id is another event's.
-- Keys: job, received, waiters, events.
-- Flags: needs-room.
require_whole()
local state = get(job, 'state')
if not state then return nil end
local received, name = key.received(job), redis.sha1hex(arg.name)
local earlier = get(received, 'id:' .. arg.id)
if earlier then return earlier == arg.digest and 'stored' or 'taken' end
if state == 'done' or state == 'cancelled' then return state end

local field = name .. ':' .. add(received, name, 1)
set(received, field, arg.data, field .. ':at', now, 'id:' .. arg.id, arg.digest)
emit(job, 'event_sent', {name = arg.name, by = arg.by})
for _, waiter in ipairs(call('ZRANGE', key.waiters(job), '[' .. name .. ' ', '(' .. name .. '!', 'BYLEX')) do
  wake_up(string.sub(waiter, #name + 2))
end
return 'stored'
