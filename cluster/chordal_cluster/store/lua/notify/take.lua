-- Takes the notices that are due, and renews those being delivered. One whose supervisor dies
-- comes due again after a lease.
-- Keys: notices, events.
local notices, taken = key.notices(arg.team), {}
for _, notice in ipairs(arg.busy) do call('ZADD', notices, 'XX', 'GT', now + arg.lease_ms, notice) end
for _, notice in ipairs(call('ZRANGE', notices, '-inf', now, 'BYSCORE', 'LIMIT', 0, arg.room)) do
  local job, id = string.match(notice, '^(.*) (%S+)$')
  local event = call('XRANGE', key.events(job), id, id)[1]
  if event and not get(job, 'damaged') then
    call('ZADD', notices, now + arg.lease_ms, notice)
    taken[#taken + 1] = {notice = notice, job = select(2, names_of(job)), id = id, event = event[2][2]}
  else
    call('ZREM', notices, notice)
  end
end
return taken
