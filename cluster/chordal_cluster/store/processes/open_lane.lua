-- Opens a lane, and moves jobs onto it.
-- Keys: lanes, job.
set(key.lanes, arg.lane, arg.owner)
for _, named in ipairs(arg.jobs) do
  local job = key.job(named.team, named.id)
  if exists(job) and not lane_of(job) then
    set(root_of(job), 'lane', arg.lane)
    -- The reconciler is to look at its unclaimed messages now.
    for _, each in ipairs(tree(root_of(job))) do
      touch_all_workers(each)
      each_work(each, function(work)
        if get(work, 'state') == 'sent' then schedule(each, 'send', work, now) end
      end)
    end
  end
end
