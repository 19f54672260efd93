-- Each tick of a schedule is dealt with once, however many supervisors see it.

local function take_tick(team, tick)
  local field = 'tick:' .. tick.schedule .. ':' .. tick.clock
  if tick.at <= num(key.schedules(team), field) then return false end
  set(key.schedules(team), field, tick.at)
  return true
end

local UNFINISHED = {
  pending = 'was still running', running = 'was still running',
  waiting = 'was still waiting for a person', paused = 'was still paused',
}

-- Whether `job` is to be made for the tick.
local function starts_job(team, tick, job)
  if not take_tick(team, tick) then return false end
  local record, name = key.schedules(team), tick.schedule
  local last = get(record, 'job:' .. name)
  local state = last and get(key.job(team, last), 'state')
  if UNFINISHED[state] then
    add(record, 'skipped:' .. name, 1)
    set(record, 'problem:' .. name, 'It was skipped, since job ' .. last .. ' ' .. UNFINISHED[state] .. '.')
    emit(key.job(team, last), 'tick_skipped', {schedule = name})
    return false
  end
  unset(record, 'skipped:' .. name, 'problem:' .. name)
  set(record, 'job:' .. name, id_of(job), 'last:' .. name, tick.at)
  return true
end
