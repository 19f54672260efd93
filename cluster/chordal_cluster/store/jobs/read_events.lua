-- A page of a job's events.
-- Keys: events, job.
-- Flags: reads, shared.
local events = {}
local from = arg.after and '(' .. arg.after or '-'
for _, entry in ipairs(call('XRANGE', key.events(key.job(arg.team, arg.job)), from, '+', 'COUNT', 2000)) do
  events[#events + 1] = {entry[1], entry[2][2]}
end
return events
