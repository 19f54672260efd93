-- Sends a job's ready work, a few messages at a time.

local function slots_of(queue)
  local slots = 0
  for _, each in ipairs(call('HVALS', key.servers(queue))) do slots = slots + each end
  return slots
end

local function pump(job, worker)
  local ready = key.ready(job, worker)
  if not exists(ready) or is_paused(job) then return end
  -- As many unclaimed messages as the queue has slots: enough to keep them busy, and a job that
  -- comes later waits for about one subtask.
  local window = math.max(4, math.min(slots_of(queue_of(job, worker)), 512))
  local room, passed = window - num(job, 'sent:' .. worker), 0
  -- Topped up by quarters, since a batch of messages costs little more to send than one.
  if room < window / 4 then return end
  while room > 0 do
    local work = call('ZRANGE', ready, passed, passed)[1]
    if not work then break end
    local waiting = fill_pack(work, ready, passed)
    if waiting then
      passed = passed + waiting
      set(job, 'filling', 1)
    else
      move(work, 'sent')
      send(work)
      room = room - 1
    end
  end
end

-- A pack that is not full waits on other work, so any change to the job may let it go.
local function pump_filling(job)
  if call('HDEL', job, 'filling') == 0 then return end
  for _, worker in ipairs(call('SMEMBERS', key.workers(job))) do touch(job, worker) end
end
