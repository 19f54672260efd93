-- Lets a job that has stopped at a limit or a budget go on.

local function restart_stopped(root, states)
  unset(root, 'starved_of', 'reached')
  forget_budget_stop(root)
  for _, job in ipairs(tree(root)) do
    keep_time(job)
    if num(job, 'n:starved') + num(job, 'n:held') > 0 then
      each_work(job, function(work)
        if not states[get(work, 'state')] then return end
        local child = get(work, 'child')
        move(work, child and not SETTLED[get(child, 'state')] and 'delegated' or 'ready')
      end)
    end
    for _, worker in ipairs(call('SMEMBERS', key.workers(job))) do touch(job, worker) end
  end
end

-- Whoever comes first finds that a budget has room again: no reconciler need be running.
-- Returns the budget that still stops the job, if one does.
local function recheck_budget(root)
  if get(root, 'starved_of') ~= 'budget' then return nil end
  local budget = stopping_budget(root)
  if budget then
    schedule(root, 'budget', root, budget.ends)
    return describe_budget(budget)
  end
  if get(root, 'paused') == 'budget' then unset(root, 'paused') end
  restart_stopped(root, {starved = true})
  local jobs = tree(root)
  for i = #jobs, 1, -1 do refresh(jobs[i]) end
end
