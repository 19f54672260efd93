-- For each message given, the state of its subtask. 'cancelled' if its job has been deleted.
-- Keys: work, job.
-- Flags: reads.
return collect(arg.messages, function(message)
  local about = pick(key.work(key.job(message.team, message.job), message.number), {'state', 'chord'})
  -- Only what failed is reopened in another chord.
  return not about.state and 'cancelled' or about.chord ~= message.chord and 'failed' or about.state
end)
