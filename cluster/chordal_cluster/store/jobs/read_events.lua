-- A page of a job's events.
-- Keys: events, job.
-- Flags: reads, shared.
local page = call('XRANGE', key.events(job), arg.after and '(' .. arg.after or '-', '+', 'COUNT', 2000)
return collect(page, function(entry) return {entry[1], entry[2][2]} end)
