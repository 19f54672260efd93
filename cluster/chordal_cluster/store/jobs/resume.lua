-- Sets a job's limits and perhaps its model, and lets it go on if it is paused or failed.
-- Keys: job.
local root = key.job(arg.team, arg.job)
require_whole(true)
local state = get(root, 'state')
if not state or state == 'done' or state == 'cancelled' then return state end

set_all(root, arg.limits)
local is_new_model = arg.model and arg.model ~= (get(root, 'model') or cjson.decode(get(root, 'setting')).model)
if arg.model then set(root, 'model', arg.model) end
-- Another model, or a lower output cap, may fit where the last call was too large. Nothing else will.
local budget = recheck_budget(root)
local was_at_budget = get(root, 'starved_of') == 'budget'
local may_shrink = budget and (is_new_model or budget.is_too_small and budget.limit.usd ~= 0 and budget.limit.tokens ~= 0)
if budget and not may_shrink and get(root, 'paused') == 'budget' then return state end
-- A job that paused for another reason goes on with its sample.
local after_sample = get(root, 'paused') == 'sample'
if after_sample then unset(root, 'sampling') end
unset(root, 'paused')
retry_models(root)
if state == 'failed' then revive(root) end
restart_stopped(root, {starved = true, held = after_sample})
if was_at_budget then hold_behind_earlier(root) end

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
