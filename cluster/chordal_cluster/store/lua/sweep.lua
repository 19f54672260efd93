-- The reconciler's step: recovers the work of dead processes and does whatever is due.
-- Returns the milliseconds until it is needed again.
hear(arg.lease_ms)
for _, process in ipairs(call('ZRANGE', key.processes, '-inf', now, 'BYSCORE')) do forget(process) end

local duties = {expire = expire, delete = delete}

function duties.send(work)
  local job = split(work)
  if get(work, 'state') == 'delayed' or is_paused(job) then return move(work, 'ready') end
  local team, worker = names_of(job), get(work, 'worker')
  local queue = queue_of(job, worker)
  local known = arg.workers[team] and arg.workers[team][worker]
  if not known and call('EXISTS', key.servers(queue)) == 0 then
    abandon(work, 'The team file no longer has ' .. (arg.workers[team] and 'the worker "' .. worker
      or 'the sub-team "' .. team) .. '". Put it back, then resume the job.')
  elseif still_queued(work, queue) then
    check_later(work)
  else
    send(work)
  end
end

function duties.deadline(job)
  call('HSETNX', job, 'paused', 'seconds')
  touch(job)
end

local soonest = now + 500
for team in pairs(arg.workers) do
  local due = key.due(team)
  for _, entry in ipairs(call('ZRANGE', due, '-inf', now, 'BYSCORE', 'LIMIT', 0, 200)) do
    local duty, subject = string.match(entry, '^(%S+) (.*)$')
    if call('ZREM', due, entry) == 1 and call('EXISTS', subject) == 1 then duties[duty](subject) end
  end
  soonest = math.min(soonest, tonumber(call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]) or soonest)
end
return {ms = math.max(soonest - now, 0), channel = key.wake}
