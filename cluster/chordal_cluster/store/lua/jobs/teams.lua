-- The teams that have had a job.
return call('SMEMBERS', key.teams)
