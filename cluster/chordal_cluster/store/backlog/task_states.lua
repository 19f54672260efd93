-- For each message given, the state of its subtask. 'cancelled' if its job has been deleted.
-- Keys: work, job.
-- Flags: reads.
local fates = {}
for i, message in ipairs(arg.messages) do
  local about = pick(key.work(key.job(message.team, message.job), message.number), {'state', 'chord'})
  -- Only what failed is reopened in another chord.
  fates[i] = not about.state and 'cancelled' or about.chord ~= message.chord and 'failed' or about.state
end
return fates
