-- The teams that have had a job.
-- Keys: teams.
-- Flags: reads.
return call('SMEMBERS', key.teams)
