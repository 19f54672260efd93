-- What a report shows of one piece of work beyond its record: its input, output and journal.
-- Keys: work, job, journal.
-- Flags: reads.
local work = key.work(job, arg.number)
return {input = get(work, 'input'), output = get(work, 'output'), journal = call('LRANGE', key.journal(work), 0, -1)}
