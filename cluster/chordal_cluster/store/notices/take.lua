-- Takes the notices that are due, and renews those being delivered. One whose supervisor dies
-- comes due again after a lease. While their only receiver has asked for quiet, they are put off.
-- Keys: notices, events, receiver.
local notices, taken = key.notices(arg.team), {}
local receiver = arg.receiver and call('GET', key.receiver(arg.team, arg.receiver))
local quiet_ms = (tonumber(receiver) or now) - now
for _, notice in ipairs(arg.busy) do call('ZADD', notices, 'XX', 'GT', now + arg.lease_ms, notice) end
for _, notice in ipairs(call('ZRANGE', notices, '-inf', now, 'BYSCORE', 'LIMIT', 0, arg.room)) do
  local job, id = string.match(notice, '^(.*) (%S+)$')
  local event = call('XRANGE', key.events(job), id, id)[1]
  if not event or get(job, 'damaged') then
    remove_notice(arg.team, notice)
  elseif quiet_ms > 0 and not arg.has_others then
    count_as_tried(job, id)
    call('ZADD', notices, now + math.ceil(quiet_ms * (1 + math.random() / 5)), notice)
  else
    call('ZADD', notices, now + arg.lease_ms, notice)
    taken[#taken + 1] = {
      name = notice, job = id_of(job), id = id, event = event[2][2],
      failures = num(job, 'failures:' .. id), is_unwanted = receiver == 'gone',
      quiet_ms = quiet_ms, reached = get(job, 'reached:' .. id), more = get(job, 'for_notice:' .. id),
    }
  end
end
return taken
