-- Who may write to a piece of work.

-- A write whose reply was lost is sent again. Writes are numbered so that each lands once.
local function is_repeat(work) return arg.serial <= num(work, 'writes') end
local function count_write(work) set(work, 'writes', arg.serial) end

local function end_lease(work)
  local lease = pick(work, {'token', 'process', 'effects_running'})
  if not lease.token then return end
  if lease.effects_running then leave_unknown(work, lease.effects_running) end
  local reserved = end_call(work)
  if reserved then charge_lost(work, reserved) end
  unset(key.holds(lease.process), lease.token)
  if get(key.process(lease.process), 'suspect') == work then
    unset(key.process(lease.process), 'suspect')
  end
  unset(work, 'token', 'process', 'writes')
  add(root_of(split(work)), 'leased', -1)
  if arg.ran_ms then set(work, 'ran_ms', arg.ran_ms) end
  if arg.tools then set(work, 'tools', arg.tools) end
end

-- If Redis has heard from nobody, it was down itself, and no process could have renewed.
local function allow_for_outage(lease_ms)
  local silence = now - (tonumber(call('GET', key.beat)) or now)
  if silence > lease_ms / 2 then
    for _, process in ipairs(call('ZRANGE', key.processes, 1, '+inf', 'BYSCORE')) do
      local grace = tonumber(get(key.process(process), 'lease_ms')) or lease_ms
      call('ZADD', key.processes, 'GT', now + grace, process)
    end
  end
  if silence == 0 or math.abs(silence) > lease_ms / 8 then call('SET', key.beat, now) end
end
