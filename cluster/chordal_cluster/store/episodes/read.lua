-- The episodes of these jobs, or of those that have one.
-- Keys: job, episode.
-- Flags: reads.
return collect(arg.jobs, function(id)
  local episode = pick(key.episode(key.job(string.match(arg.team, '[^/]*$'), id)), {'record', 'lesson'})
  return episode.record and episode
end)
