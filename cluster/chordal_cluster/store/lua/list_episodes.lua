-- The newest episodes of a team and scope: the job and goal of each.
local found = {}
for _, job in ipairs(call('ZRANGE', key.episodes(arg.team, arg.scope), 0, arg.most - 1, 'REV')) do
  found[#found + 1] = {select(2, names_of(job)), get(key.episode(job), 'goal')}
end
return found
