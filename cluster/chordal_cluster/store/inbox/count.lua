-- How many of a team's requests are open, if none can be past its time. Otherwise nil.
-- Keys: inbox, due.
-- Flags: reads, shared.
local overdue = call('ZRANGE', key.due(arg.team), '-inf', now, 'BYSCORE', 'LIMIT', 0, 500)
for _, duty in ipairs(overdue) do
  if string.sub(duty, 1, 7) == 'expire ' then return nil end
end
return call('ZCARD', key.inbox(arg.team))
