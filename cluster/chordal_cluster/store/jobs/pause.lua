-- Pauses a job and its sub-teams. Running work hands itself back at its next step.
-- Keys: job.
require_whole(true)
local state = get(job, 'state')
if state and not SETTLED[state] then
  -- Paused by a budget, it would go on by itself.
  call(get(job, 'paused') == 'budget' and 'HSET' or 'HSETNX', job, 'paused', 'person')
  touch(job)
end
return state
