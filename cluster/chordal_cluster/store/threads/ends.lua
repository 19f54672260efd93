-- For each of these threads, the id of its last turn and the goal of its first.
-- Keys: thread, job.
-- Flags: reads.
return collect(arg.threads, function(id)
  local thread = key.thread(arg.team, id)
  local first, last = call('ZRANGE', thread, 0, 0)[1], call('ZRANGE', thread, -1, -1)[1]
  return {last = last and id_of(last) or '', goal = first and fields_of(first, {'goal'}).goal or ''}
end)
