-- The teams that have had a job.
-- Keys: teams.
return call('SMEMBERS', key.teams)
