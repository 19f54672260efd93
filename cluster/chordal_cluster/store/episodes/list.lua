-- The newest episodes of a team and scope: the job and goal of each.
-- Keys: episodes, episode.
-- Flags: reads.

-- Format 1 listed a sub-team's episodes under its bare name. Each is moved when it is first met.
local function belongs(team, job)
  local list, kept = key.episodes(team, arg.scope), get(key.episode(job), 'goal')
  if kept and address_of(job) == team then return true end
  if kept then call('ZADD', key.episodes(address_of(job), arg.scope), call('ZSCORE', list, job), job) end
  call('ZREM', list, job)
end

local bare = string.match(arg.team, '/(.*)$')
for _, job in ipairs(bare and call('ZRANGE', key.episodes(bare, arg.scope), 0, -1) or {}) do
  belongs(bare, job)
end
local found = {}
for _, job in ipairs(call('ZRANGE', key.episodes(arg.team, arg.scope), 0, arg.most - 1, 'REV')) do
  if belongs(arg.team, job) then
    found[#found + 1] = {select(2, names_of(job)), get(key.episode(job), 'goal')}
  end
end
return found
