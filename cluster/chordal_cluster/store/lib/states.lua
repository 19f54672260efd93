-- How work changes its state, and the messages that follow from that.

local changed, to_offer, to_pump, messages, fills = {}, {}, {}, {}, {}

local function touch(job, worker, arrivals)
  changed[job] = true
  if worker then
    to_offer[job] = to_offer[job] or {}
    to_offer[job][worker] = (to_offer[job][worker] or 0) + (arrivals or 0)
  end
end

local function touch_all_workers(job)
  for _, worker in ipairs(call('SMEMBERS', key.workers(job))) do touch(job, worker) end
end

-- A lane gives one local run queues of its own. When it closes, its jobs return to the plain ones.
local function lane_of(job)
  local lane = get(root_of(job), 'lane')
  return lane and get(key.lanes, lane) and lane or nil
end

local function queue_of(job, worker)
  local lane = lane_of(job)
  return address_of(job) .. '.' .. worker .. (lane and '.' .. lane or '')
end

local function place_in_queue(job, worker) return place_in(key.turns(queue_of(job, worker)), job) end

local function slots_of(queue)
  local slots = 0
  for _, each in ipairs(call('HVALS', key.servers(queue))) do slots = slots + each end
  return slots
end

-- The slots that a queue can count on. A process shares its own among its queues that are busy.
local function share_of_slots(queue)
  local share, busy = 0, {}
  for process, slots in pairs(all_of(key.servers(queue))) do
    local queues = get(key.process(process), 'queues') or ''
    if not busy[queues] then
      busy[queues] = 1
      for other in string.gmatch(queues, '%S+') do
        if other ~= queue and exists(key.turns(other)) then busy[queues] = busy[queues] + 1 end
      end
    end
    share = share + slots / busy[queues]
  end
  return share
end

local BRIEF_MS, BRIEF_HOLDS_MS, BRIEF_STREAK = 50, 250, 16
local function brief_streak(queue) return tonumber(call('GET', key.brief(queue)) or 0) end

local function note_run_time(work, ms)
  local queue = queue_of((split(work)), get(work, 'worker'))
  if ms >= BRIEF_MS then return call('DEL', key.brief(queue)) end
  call('SET', key.brief(queue), brief_streak(queue) + 1, 'PX', BRIEF_HOLDS_MS)
end

-- How many more unclaimed messages a queue may have, and the most: its window. Half its slots keep
-- them all busy, and leave the others for work that comes before the running subtasks end.
-- Brief subtasks need more than that, and hold nobody up for long.
local function room_in(queue)
  local slots = brief_streak(queue) >= BRIEF_STREAK and slots_of(queue) or share_of_slots(queue) / 2
  local window = math.max(1, math.min(math.floor(slots), 512))
  return window - call('SCARD', key.unclaimed(queue)), window
end

local function move(work, state)
  local job, number = split(work)
  local was = pick(work, {'state', 'worker', 'packs_in', 'queue', 'line'})
  if was.state == state then return end
  check_change(work, was.state, state)
  if was.state then add(job, 'n:' .. was.state, -1) end
  add(job, 'n:' .. state, 1)
  set(work, 'state', state)
  touch(job)
  if was.packs_in and (was.state == 'pending' or state == 'pending') then
    add(job, 'pending:' .. was.packs_in, state == 'pending' and 1 or -1)
  end

  if was.state == 'ready' then
    call('ZREM', key.ready(job, was.worker), work)
  elseif was.state == 'sent' or was.state == 'delayed' then
    unschedule(job, 'send', work)
  end
  if was.state == 'sent' then
    add(job, 'sent:' .. was.worker, -1)
    unset(work, 'serial', 'queue', 'checks', 'taken')
    if was.queue then
      call('SREM', key.unclaimed(was.queue), work)
      to_pump[was.queue] = true
    end
  end
  if was.line then step_out(was.line, work) end

  if state == 'ready' then
    set(work, 'ready_at', now)
    call('ZADD', key.ready(job, was.worker), number, work)
    touch(job, was.worker, 1)
  elseif state == 'sent' then
    local queue = queue_of(job, was.worker)
    add(job, 'sent:' .. was.worker, 1)
    set(work, 'queue', queue)
    call('SADD', key.unclaimed(queue), work)
  end
end

local function delay(work, milliseconds)
  move(work, 'delayed')
  schedule(split(work), 'send', work, now + milliseconds)
end

local function is_paused(job) return get(root_of(job), 'paused') ~= nil end

local function describe(work)
  local job, number = split(work)
  local team, id = names_of(job)
  local round = pick(job, {'chord', 'round'})
  local about = pick(work, {'id', 'worker', 'slot'})
  return {
    team = team, job = id, number = number, subtask = about.id, worker = about.worker,
    slot = tonumber(about.slot), chord = round.chord, round = tonumber(round.round),
    queue = queue_of(job, about.worker), merge_queue = queue_of(job, 'supervisor'),
  }
end

local function check_later(work)
  local longest = arg.lease_ms or 10000
  local pause = math.min(2000 * 2 ^ (add(work, 'checks', 1) - 1), longest)
  schedule(split(work), 'send', work, now + pause)
end

-- Queues are first in, first out, so a message's serial number tells whether it can still be there.
local function track_message(work, queue)
  set(work, 'serial', add(key.sent, queue, 1))
  check_later(work)
end

local function still_queued(work, queue)
  return num(work, 'serial') > math.max(num(key.sent, queue) - call('LLEN', queue), 0)
end

local function send(work)
  if not arg.publisher then return schedule(split(work), 'send', work, now) end
  local message = describe(work)
  track_message(work, message.queue)
  messages[#messages + 1] = message
end
