-- The newest episodes of a team and scope: the job and goal of each.
-- Keys: episodes, episode.
-- Flags: reads.
return collect(call('ZRANGE', key.episodes(arg.team, arg.scope), 0, arg.most - 1, 'REV'), function(job)
  local goal = get(key.episode(job), 'goal')
  return goal and {id_of(job), goal}
end)
