-- Ends the job. Its episode may call for the supervisor to run once more, to reflect.
-- Keys: work, episode, episodes.
-- Flags: leased.
check_move(work, 'idle')
if get(work, 'reflecting') then
  if arg.lesson and get(key.episode(job), 'goal') then set(key.episode(job), 'lesson', arg.lesson) end
  return stop_reflecting(job)
end
if arg.unless_told and #unread(work) > 0 then return 'told' end

set_all(job, arg.fields)
finish(job, arg.error and 'failed' or 'done', arg.error)
if arg.episode then
  call('DEL', key.episode(job))
  set(key.episode(job), 'goal', arg.episode.goal, 'record', arg.episode.record)
  call('ZADD', key.episodes(address_of(job), get(job, 'scope')), now, job)
  if arg.reflect then
    set(work, 'reflecting', 1)
    unset(work, 'streak', 'troubles', 'trouble_since')
    move(work, 'ready')
  end
end
