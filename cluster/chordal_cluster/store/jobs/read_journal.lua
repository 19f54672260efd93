-- The journal of one piece of work.
-- Keys: journal, work, job.
-- Flags: reads.
return call('LRANGE', key.journal(key.work(job, arg.number)), 0, -1)
