-- Removes the episodes of these jobs.
-- Keys: job.
for _, id in ipairs(arg.jobs) do forget_episode(key.job(string.match(arg.team, '[^/]*$'), id)) end
