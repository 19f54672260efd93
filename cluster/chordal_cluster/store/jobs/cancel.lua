-- Ends a job and its sub-teams. Each process sees within a moment that its lease is gone.
-- Keys: job, work.
local root = key.job(arg.team, arg.job)
require_whole(true)
local state = get(root, 'state')
if not state or SETTLED[state] then return state end

local jobs = tree(root)
for _, job in ipairs(jobs) do
  for number = 1, num(job, 'size') do
    local work = key.work(job, number)
    if not SETTLED[get(work, 'state')] then close(work, 'cancelled') end
  end
end
for i = #jobs, 1, -1 do
  if not SETTLED[get(jobs[i], 'state')] then finish(jobs[i], 'cancelled', 'The job was cancelled.') end
end
return 'cancelled'
