-- Opens a lane, and moves jobs onto it.
-- Keys: lanes, job.
set(key.lanes, arg.lane, arg.owner)
for _, named in ipairs(arg.jobs) do
  local job = key.job(named.team, named.id)
  if call('EXISTS', job) == 1 and not lane_of(job) then
    set(root_of(job), 'lane', arg.lane)
    recheck(root_of(job))
  end
end
