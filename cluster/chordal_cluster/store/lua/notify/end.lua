-- Ends a notice that was delivered, or has one that failed tried again, later each time.
-- Keys: notices.
local job, id = string.match(arg.notice, '^(.*) (%S+)$')
local notices, failures = key.notices(arg.team), 'failures:' .. id
if not call('ZSCORE', notices, arg.notice) or call('EXISTS', job) == 0 then return end
if not get(job, failures) then add(job, 'unannounced', -1) end
if arg.failed then
  call('ZADD', notices, now + math.min(500 * 2 ^ add(job, failures, 1), 600000), arg.notice)
else
  call('ZREM', notices, arg.notice)
  unset(job, failures)
end
