-- Starts a schedule that is new from now, and notes a `failed` tick with its `problem`.
-- Keys: schedules.
local record = key.schedules(arg.team)
for name, clock in pairs(arg.clocks or {}) do
  local field = 'tick:' .. name .. ':' .. clock
  call('HSETNX', record, field, now)
  -- Ticks from while another expression was in force were not missed. The last 30 s stay due,
  -- since in a rollout supervisors with either expression alternate.
  if (get(record, 'clock:' .. name) or clock) ~= clock then
    set(record, field, math.max(num(record, field), now - 30000))
  end
  set(record, 'clock:' .. name, clock)
end
if arg.failed and take_tick(arg.team, arg.failed) then
  set(record, 'problem:' .. arg.failed.schedule, arg.problem)
end
