-- Pauses a job and its sub-teams. Running work hands itself back at its next step.
-- Keys: job.
require_whole(true)
local state = get(job, 'state')
if state and not SETTLED[state] then
  call('HSETNX', job, 'paused', 'person')
  touch(job)
end
return state
