-- A notice tells a team's `notify` function or webhook of one event of a root job.
-- The job counts its notices that have not been tried, and the failures of each that has.

-- An eval's jobs tell of nothing but what is `of_the_team`.
local function announce(job, event, of_the_team)
  local is_wanted = get(job, 'notify') or root_of(job) == job and (of_the_team or not get(job, 'unlisted'))
    and call('EXISTS', key.notifies(home_of(job))) == 1
  if not is_wanted then return end
  call('ZADD', key.notices(home_of(job)), now, job .. ' ' .. event)
  add(job, 'unannounced', 1)
end

local function count_as_tried(job, event)
  if call('HSETNX', job, 'failures:' .. event, 0) == 1 then add(job, 'unannounced', -1) end
end

local function remove_notice(team, notice)
  for _, list in ipairs({key.notices(team), key.failing_notices(team), key.dead_notices(team)}) do
    call('ZREM', list, notice)
  end
end

local function tried_notices_of(job)
  return collect(call('HKEYS', job), function(field)
    local event = string.match(field, '^failures:(.*)$')
    return event and job .. ' ' .. event
  end)
end

local function is_to_be_announced(job)
  local function is_due(notice) return call('ZSCORE', key.notices(home_of(job)), notice) end
  return num(job, 'unannounced') > 0 or #collect(tried_notices_of(job), is_due) > 0
end

-- One that has not been tried goes when it comes due.
local function remove_notices_of(job)
  for _, notice in ipairs(tried_notices_of(job)) do remove_notice(home_of(job), notice) end
end
