-- Work that waits for a time, or for an event that is sent to its root job. The root's `received`
-- hash has, by a digest of each event's name:
--   <name>   how many have come      <name>:<n>   one's data      <name>:<n>:at   when it came
-- Events are never used up: each subtask reads those of a name in order, from the first.

-- Work that is due sooner than this keeps its job running, so that `chordal run` stays for it.
local SHORT_WAIT_MS = 300000

local function events_named(root, name) return num(key.received(root), redis.sha1hex(name)) end

local function waiter_of(name, work) return redis.sha1hex(name) .. ' ' .. work end

-- Each wait has the `number` of the `event` that it wants, a time by which it `ends`, or both.
-- Work that `asks` also waits for a person.
local function begin_waits(work, waits, asks)
  local job = split(work)
  local root, soonest, names, texts = root_of(job), math.huge, {}, {}
  for _, wait in ipairs(waits) do
    if wait.event and events_named(root, wait.event) >= wait.number then return move(work, 'ready') end
    names[#names + 1], texts[#texts + 1] = wait.event, 'It waits ' .. wait.what .. '.'
    soonest = math.min(soonest, wait.ends or soonest)
  end
  set(work, 'awaits', cjson.encode(names))
  set(key.blocked(root), work, table.concat(texts, ' ', 1, math.min(#texts, 5)))
  for _, name in ipairs(names) do call('ZADD', key.waiters(root), 0, waiter_of(name, work)) end
  if not asks and soonest - now < SHORT_WAIT_MS then return delay(work, soonest - now) end
  if soonest < math.huge then schedule(job, 'wake', work, soonest) end
  move(work, 'waiting')
end

local function end_waits(work)
  local names, job = get(work, 'awaits'), split(work)
  if not names then return end
  for _, name in ipairs(cjson.decode(names)) do call('ZREM', key.waiters(root_of(job)), waiter_of(name, work)) end
  unschedule(job, 'wake', work)
  unset(key.blocked(root_of(job)), work)
  unset(work, 'awaits')
end

local function wake_up(work)
  local state = get(work, 'state')
  if get(work, 'awaits') and (state == 'waiting' or state == 'delayed') then move(work, 'ready') end
  end_waits(work)
end
