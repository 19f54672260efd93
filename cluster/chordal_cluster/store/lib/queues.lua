-- The Celery queue that work goes to, and how many messages that may hold.

-- A lane gives one local run queues of its own. When it closes, its jobs return to the plain ones.
local function lane_of(job)
  local lane = get(root_of(job), 'lane')
  return lane and get(key.lanes, lane) and lane or nil
end

local function queue_of(job, worker)
  local lane = lane_of(job)
  return address_of(job) .. '.' .. worker .. (lane and '.' .. lane or '')
end

local function worker_of(queue) return string.match(queue, '%.([^.]*)') end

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
