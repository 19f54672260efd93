-- The newest episodes of a team and scope: the job and goal of each.
-- Keys: episodes, episode.
-- Flags: reads.
local found = {}
for _, job in ipairs(call('ZRANGE', key.episodes(arg.team, arg.scope), 0, arg.most - 1, 'REV')) do
  local goal = get(key.episode(job), 'goal')
  if goal then found[#found + 1] = {select(2, names_of(job)), goal} end
end
return found
