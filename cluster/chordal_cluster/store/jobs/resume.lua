-- Sets a job's limits and perhaps its model, and lets it go on if it is paused or failed.
-- Keys: job.
local root = key.job(arg.team, arg.job)
require_whole(true)
local state = get(root, 'state')
if not state or state == 'done' or state == 'cancelled' then return state end

set_all(root, arg.limits)
if arg.model then set(root, 'model', arg.model) end
-- A job that paused for another reason goes on with its sample.
local after_sample = get(root, 'paused') == 'sample'
if after_sample then unset(root, 'sampling') end
unset(root, 'paused')
retry_models(root)
if state == 'failed' then revive(root) end
restart_stopped(root, {starved = true, held = after_sample})

for _, job in ipairs(tree(root)) do
  free_budget(job, math.huge)
  if num(job, 'n:delayed') > 0 then
    each_work(job, function(work)
      if get(work, 'state') == 'delayed' and get(work, 'trouble_since') then
        unset(work, 'troubles', 'trouble_since')
        if not get(work, 'line') then move(work, 'ready') end
      end
    end)
  end
end
return state
