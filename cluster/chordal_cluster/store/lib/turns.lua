-- A line in which jobs take turns: for a queue, a model, or room in a budget. Each priority has a
-- rotation of scopes, and each of those has a rotation of jobs.
--   <line>                            hash: its counters. It exists while a job waits
--   <line>:<priority>[:<account>]     sorted set: a rotation, next first
--   <rotation>:small                  sorted set: those with little work, least first, then in turn
-- The small get every other turn, so one need not wait for a thousand that are large.

local PRIORITIES = {'high', 'normal', 'low'}
local LOWER_EVERY = 8 -- Of so many turns, one goes to a lower priority.
local SMALL = 8       -- The most work that one may bring, from when it last had none waiting.
local PER_WORK = 2 ^ 40

local function enter_rotation(line, rotation, member, works)
  local serial, small = add(line, 'serial', 1), rotation .. ':small'
  local before = call('ZADD', rotation, 'NX', serial, member) == 1 and serial or call('ZSCORE', small, member)
  if not before then return end
  local score = before + works * PER_WORK
  if score < (SMALL + 1) * PER_WORK then call('ZADD', small, score, member) else call('ZREM', small, member) end
end

-- Returns whether it is now empty.
local function leave_rotation(line, rotation, member)
  call('ZREM', rotation, member)
  call('ZREM', rotation .. ':small', member)
  if exists(rotation) then return false end
  unset(line, rotation)
  return true
end

local function rotate(line, rotation)
  local member = call('ZRANGE', rotation .. ':small', 0, 0)[1]
  if not member or call('HSETNX', line, rotation, 1) == 0 then
    if member then unset(line, rotation) end
    member = call('ZRANGE', rotation, 0, 0)[1]
  end
  if not member then return nil end
  local serial, score = add(line, 'serial', 1), tonumber(call('ZSCORE', rotation .. ':small', member) or '')
  call('ZADD', rotation, serial, member)
  if score then call('ZADD', rotation .. ':small', score - score % PER_WORK + serial, member) end
  return member
end

local function place_in(line, job)
  local root = pick(root_of(job), {'priority', 'account'})
  local scopes, account = line .. ':' .. (root.priority or 'normal'), root.account or NO_SCOPE
  return {line = line, scopes = scopes, account = account, jobs = scopes .. ':' .. account, job = job}
end

local function is_in_line(place) return call('ZSCORE', place.jobs, place.job) ~= false end

-- `works` is how much the job brings.
local function join_turns(place, works)
  enter_rotation(place.line, place.jobs, place.job, works)
  enter_rotation(place.line, place.scopes, place.account, works)
end

local function priorities_in(line)
  return collect(PRIORITIES, function(name) return exists(line .. ':' .. name) and line .. ':' .. name end)
end

local function leave_turns(place)
  local line = place.line
  if leave_rotation(line, place.jobs, place.job or '') and leave_rotation(line, place.scopes, place.account)
    and #priorities_in(line) == 0 then
    call('DEL', line)
  end
end

-- The place of the job whose turn it is, if any waits. It stays in line until `leave_turns`.
local function next_turn(line)
  while exists(line) do
    local present, place = priorities_in(line), {line = line}
    for i, scopes in ipairs(present) do
      place.scopes = scopes
      if i == #present or add(line, 'turns:' .. scopes, 1) % LOWER_EVERY ~= 0 then break end
    end
    if not place.scopes then break end
    place.account = rotate(line, place.scopes)
    place.jobs = place.scopes .. ':' .. place.account
    place.job = rotate(line, place.jobs)
    if place.job then
      place.is_alone = #present == 1 and call('ZCARD', place.scopes) == 1 and call('ZCARD', place.jobs) == 1
      return place
    end
    leave_turns(place) -- Redis has lost its jobs.
  end
  call('DEL', line)
end

local function jobs_in(line)
  local found = {}
  for _, scopes in ipairs(priorities_in(line)) do
    for _, account in ipairs(call('ZRANGE', scopes, 0, -1)) do
      for _, job in ipairs(call('ZRANGE', scopes .. ':' .. account, 0, -1)) do found[#found + 1] = job end
    end
  end
  return found
end

-- Parked work stands in its job's turn, in the order in which it first came.
local function stand_in(line, work, since)
  local job = split(work)
  set(work, 'line', line)
  call('ZADD', key.parked(job, line), since, work)
  join_turns(place_in(line, job), 1)
end

local function step_out(line, work)
  local job = split(work)
  unset(work, 'line')
  call('ZREM', key.parked(job, line), work)
  if not exists(key.parked(job, line)) then leave_turns(place_in(line, job)) end
end

-- Takes out the parked work whose turn it is, if there is any.
local function next_parked(line)
  for place in function() return next_turn(line) end do
    local work = call('ZPOPMIN', key.parked(place.job, line))[1]
    if not exists(key.parked(place.job, line)) then leave_turns(place) end
    if work then return work end
  end
end
