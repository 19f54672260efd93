-- The episodes of these jobs, or of those that have one. With `forget`, also removes them.
-- Keys: job, episode; more through lib/jobs.
local found = {}
for _, id in ipairs(arg.jobs) do
  local job = key.job(string.match(arg.team, '[^/]*$'), id)
  local episode = pick(key.episode(job), {'record', 'lesson'})
  if episode.record then
    found[#found + 1] = episode
    if arg.forget then forget_episode(job) end
  end
end
return found
