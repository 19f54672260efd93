-- Returns the event that a wait is for, or that it is over, or else when it ends. Its time runs
-- from the first look. An event that comes later than that is left for the next wait.
-- In a restored job, the time from the backup to the next look does not count.
-- Keys: work, received.
-- Flags: leased.
local stopped_at = tonumber(get(work, 'waits_stopped_at'))
for _, field in ipairs(stopped_at and call('HKEYS', work) or {}) do
  if string.match(field, '^ends:') and num(work, field) > stopped_at then add(work, field, math.max(now - stopped_at, 0)) end
end
unset(work, 'waits_stopped_at')
if arg.ms then call('HSETNX', work, 'ends:' .. arg.id, now + arg.ms) end
local ends = tonumber(get(work, 'ends:' .. arg.id))
if arg.event then
  local received, field = key.received(root_of(job)), redis.sha1hex(arg.event) .. ':' .. arg.wanted
  local at = tonumber(get(received, field .. ':at'))
  if at and at <= (ends or at) then return {data = get(received, field)} end
end
return {ends = ends, is_over = now >= (ends or math.huge)}
