-- How many notices are being retried, and how many were given up on lately, with the latest of each.
-- Keys: failing_notices, dead_notices, receiver.
-- Flags: reads.
local function summary(list, since)
  local count = call('ZCOUNT', list, since, '+inf')
  if count == 0 then return {count = 0} end
  local job = string.match(call('ZRANGE', list, -1, -1)[1], '^(.*) ')
  return {count = count, job = id_of(job), error = fields_of(job, {'notice_error'}).notice_error}
end
return {
  failing = summary(key.failing_notices(arg.team), '-inf'),
  dead = summary(key.dead_notices(arg.team), now - arg.lately_ms),
  is_gone = arg.receiver ~= nil and call('GET', key.receiver(arg.team, arg.receiver)) == 'gone',
}
