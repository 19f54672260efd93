-- What a report shows of one piece of work beyond its record: its input, output and journal.
-- Keys: work, job, journal.
-- Flags: reads.
local work = key.work(job, arg.number)
return pick(work, {'input', 'output', 'output_blob'}, {journal = call('LRANGE', key.journal(work), 0, -1), home = home_of(job)})
