-- The turns of a thread run in order. One that waits for a person, or is paused, holds none up.
-- A turn is held back by leaving its supervisor's work 'pending'. One that a budget had stopped, and
-- now has room for, is held back by its field `behind`. That stops only its model calls.

local to_restart = {} -- a set of turns that were behind

local function is_held(job) return get(key.work(job, 0), 'state') == 'pending' or get(job, 'behind') ~= nil end

local function turn_at_work(thread)
  for _, job in ipairs(call('ZRANGE', key.open_turns(thread), 0, -1)) do
    local state = get(job, 'state')
    if (state == 'pending' or state == 'running') and not is_held(job) then return job end
  end
end

local function advance_thread(thread)
  if turn_at_work(thread) then return end
  for _, job in ipairs(call('ZRANGE', key.open_turns(thread), 0, -1)) do
    if call('HDEL', job, 'behind') == 1 then
      to_restart[job] = true
      touch(job)
      if not is_paused(job) then return end
    elseif is_held(job) then
      move(key.work(job, 0), 'ready')
      set(job, 'began_at', now)
      if not is_paused(job) then return end
    end
  end
end

local function follow_state(job, state)
  local thread = get(job, 'thread_key')
  if not thread then return end
  if SETTLED[state] then
    call('ZREM', key.open_turns(thread), job)
  else
    call('ZADD', key.open_turns(thread), num(job, 'turn'), job)
  end
  advance_thread(thread)
end

local function join_thread(job, thread)
  local turn = (tonumber(call('ZRANGE', thread, -1, -1, 'WITHSCORES')[2]) or 0) + 1
  set(job, 'thread_key', thread, 'turn', turn)
  call('ZADD', thread, turn, job)
  move(key.work(job, 0), 'pending')
  follow_state(job, 'pending')
end

-- A fork of a turn is not in the thread, but knows the turns before its original.
local function history_of(job) return get(job, 'thread_key') or get(job, 'history') end

-- Newest first.
local function turns_before(job, most)
  if not history_of(job) then return {} end
  return call('ZRANGE', history_of(job), '(' .. num(job, 'turn'), '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, most)
end

-- Keeps the start of the latest things that the user said to a turn after its goal.
local function note_said(job, text)
  local said = cjson.decode(get(job, 'said') or '[]')
  table.insert(said, {at = now, text = text})
  if #said > 20 then table.remove(said, 1) end
  set(job, 'said', cjson.encode(said))
end

-- If a turn has asked the user something, `answer.text` answers it. Returns that turn, or false
-- if the answer does not fit the user's quota.
-- Files are no answer, unless they are only the folder that the turn has. Nor is what staff write
-- while a customer is asked.
local function answered_turn(thread, answer, message, digest, quota)
  local latest = call('ZRANGE', thread, -20, -1)
  need(collect(latest, function(job) return fields_of(job, {'asks'}).asks and job end))
  for _, job in ipairs(latest) do
    if get(job, 'message:' .. message) then return job end
  end
  for _, job in ipairs(answer and call('ZRANGE', key.open_turns(thread), 0, -1, 'REV') or {}) do
    for _, request in ipairs(call('SMEMBERS', key.requests(job))) do
      local asks = get(request, 'kind') == 'question' and not get(request, 'closed_at')
        and (not answer.question or answer.question == get(request, 'id'))
      local is_in_customers_place = answer.speaker and get(job, 'scope') and not get(job, 'speaker')
      if asks and not is_in_customers_place and (not answer.folder or answer.folder == cjson.decode(get(job, 'setting')).folder) then
        if quota and not admit_text(job, quota, answer.text) then return false end
        set(job, 'message:' .. message, digest or 1)
        if not (answer.speaker and get(job, 'scope')) then note_said(job, answer.start) end
        resolve(request, {verdict = 'answered', text = answer.text, by = answer.speaker, as_staff = answer.speaker and true})
        return job
      end
    end
  end
end
