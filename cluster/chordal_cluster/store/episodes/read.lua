-- The episodes of these jobs, or of those that have one.
-- Keys: job, episode.
-- Flags: reads.
local found = {}
for _, id in ipairs(arg.jobs) do
  local episode = pick(key.episode(key.job(string.match(arg.team, '[^/]*$'), id)), {'record', 'lesson'})
  if episode.record then found[#found + 1] = episode end
end
return found
