-- Every script ends here.

local function send_and_refresh(job)
  pump_filling(job)
  for worker in pairs(pumps[job] or {}) do pump(job, worker) end
  changed[job], pumps[job] = nil, nil
  refresh(job)
end

local function conclude(main)
  local worked, result = pcall(main)
  local damage = not worked and subject and damage_of(subject)
  if not worked and not damage then error(result, 0) end
  if worked and arg.serial and result ~= 'lost' then count_leased_write() end
  for name in pairs(freed.gates) do advance(name) end
  for root, calls in pairs(freed.budgets) do wake_for_budget(root, calls) end
  while next(changed) do
    local job = next(changed)
    if not guarded(job, send_and_refresh, job) then changed[job] = nil end
  end
  for channel in pairs(to_publish) do call('PUBLISH', channel, '') end
  if wake then call('PUBLISH', key.wake, '') end
  local outcome = {messages = messages, fills = fills}
  if damage then
    outcome.damaged = {job = id_of(root_of(subject)), lost = damage}
  else
    outcome.result = result
  end
  return cjson.encode(outcome)
end
