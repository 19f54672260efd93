-- What happens to the work of a process that is gone.

-- Counted in crashes in a row, with no finished step between them. Most work that is cut off is
-- a bystander, so suspects are first told apart, and only then blamed.
local ISOLATE_AFTER = 2 -- its functions and tools run in processes of their own
local SUSPECT_AFTER = 3 -- it shares a process with no other suspect
local FAIL_AFTER = 5

local function recover(work, process)
  end_lease(work)
  add(work, 'crashes', 1)
  local streak = add(work, 'streak', 1)
  emit_for(work, 'crash', {process = process})
  if streak >= ISOLATE_AFTER then set(work, 'isolate', 1) end
  if streak >= FAIL_AFTER then
    abandon(work, 'The process that ran it crashed ' .. streak .. ' times in a row.')
  else
    move(work, 'ready')
  end
end

local function forget(process)
  for _, work in ipairs(call('HVALS', key.holds(process))) do recover(work, process) end
  for queue in string.gmatch(get(key.process(process), 'queues') or '', '%S+') do
    unset(key.servers(queue), process)
  end
  call('DEL', key.process(process), key.holds(process))
  call('ZREM', key.processes, process)
end

-- Has the reconciler look at a job's unclaimed messages now.
local function recheck(root)
  for _, job in ipairs(tree(root)) do
    each_work(job, function(work)
      if get(work, 'state') == 'sent' then schedule(job, 'send', work, now) end
    end)
  end
end
