-- Sets a job's limits and perhaps its model, and lets it go on if it is paused or failed.
-- Keys: job, crowd, workers.
local root = key.job(arg.team, arg.job)
require_whole(true)
local state = get(root, 'state')
if not state or state == 'done' or state == 'cancelled' then return state end

set_all(root, arg.limits)
if arg.model then set(root, 'model', arg.model) end
-- A job that paused for another reason goes on with its sample.
local after_sample = get(root, 'paused') == 'sample'
if after_sample then unset(root, 'sampling') end
unset(root, 'paused', 'starved_of', 'reached')
retry_models(root)
if state == 'failed' then revive(root) end

for _, job in ipairs(tree(root)) do
  free_budget(job, math.huge)
  keep_time(job)
  if num(job, 'n:starved') + num(job, 'n:delayed') + num(job, 'n:held') > 0 then
    each_work(job, function(work)
      local was, child = get(work, 'state'), get(work, 'child')
      local mirrors_child = child and not SETTLED[get(child, 'state')]
      if was == 'starved' or was == 'held' and after_sample then
        move(work, mirrors_child and 'delegated' or 'ready')
      end
      if was == 'delayed' and get(work, 'trouble_since') then
        unset(work, 'troubles', 'trouble_since')
        if not get(work, 'line') then move(work, 'ready') end
      end
    end)
  end
  for _, worker in ipairs(call('SMEMBERS', key.workers(job))) do touch(job, worker) end
end
return state
