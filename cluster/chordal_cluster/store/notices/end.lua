-- Ends a try at a notice. With an `error`, it is due again in `retry_ms`, or else is given up on.
-- Keys: notices, failing_notices, dead_notices, receiver.
local job, id = string.match(arg.notice, '^(.*) (%S+)$')
local notices, failures = key.notices(arg.team), 'failures:' .. id
if arg.is_gone then
  call('SET', key.receiver(arg.team, arg.receiver), 'gone')
elseif arg.quiet_ms then
  local receiver = key.receiver(arg.team, arg.receiver)
  local before = call('GET', receiver)
  if before ~= 'gone' and (tonumber(before) or 0) < now + arg.quiet_ms then
    call('SET', receiver, now + arg.quiet_ms, 'PX', arg.quiet_ms)
  end
end
if not call('ZSCORE', notices, arg.notice) or not exists(job) then return end
count_as_tried(job, id)
remove_notice(arg.team, arg.notice)
if not arg.error then return unset(job, failures, 'reached:' .. id) end

if arg.reached then set(job, 'reached:' .. id, arg.reached) end
set(job, 'notice_error', arg.error)
if not arg.retry_ms then
  set(job, 'dead_notice', arg.error)
  call('ZADD', key.dead_notices(arg.team), now, arg.notice)
  emit(job, 'notice_dead', {event = id, error = arg.error})
  return
end
call('ZADD', notices, now + arg.retry_ms, arg.notice)
call('ZADD', key.failing_notices(arg.team), now, arg.notice)
if num(job, failures) == 0 then emit(job, 'notice_failed', {event = id, error = arg.error}) end
set(job, failures, arg.failures + 1)
