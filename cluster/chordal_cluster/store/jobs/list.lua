-- A page of a team's jobs, newest first, and where the next one starts.
-- It looks at only so many, so a page of matches may be short and yet have a next.
-- Keys: jobs, thread, job, archived.
-- Flags: reads.
local AT_ONCE, MOST_EFFORT, EFFORT_IF_HERE = 250, 10000, 10
local page, list = {}, arg.thread and key.thread(arg.team, arg.thread) or key.jobs(arg.team, arg.scope)
local id_starts = #key.job(arg.team, '') + 1
local find = string.find
local state_mark = arg.state and GOAL_ENDS .. arg.state

-- `stub` need only start as one does.
local function matches(id, stub, has_failed_items)
  if state_mark and not (has_failed_items or find(stub, state_mark, 1, true)) then return false end
  return not arg.search or has_words(arg.search, stub, find(stub, GOAL_ENDS, 1, true), id)
end

local function start_of_stub(job)
  local about = pick(job, {'state', 'goal'})
  return string.lower(string.sub(about.goal or '', 1, GOAL_BYTES)) .. GOAL_ENDS .. (about.state or '')
end

local function described(job, stub)
  local found = stub or {}
  if not stub then
    guarded(job, function() found.budget = recheck_budget(job) end)
    pick(job, JOB_LISTED, pick(job, {'paused', 'damaged', unpack(USAGE)}, found))
    found.created_at = found.created_at or tonumber(call('ZSCORE', list, job))
    found.reached = found.paused and limits_reached(job)
  end
  found.cut = found.is_cut and part_name(job, found.copy, 0)
  found.team, found.id = names_of(job)
  return found
end

local first = 0
if arg.after then
  local score, id = string.match(arg.after, '^([^-]*)%-?(.*)$')
  local ties = call('ZRANGE', list, score, score, 'BYSCORE')
  first = call('ZCOUNT', list, '(' .. score, '+inf') + #collect(ties, function(job) return job >= key.job(arg.team, id) end)
end

local last, effort, vanished = nil, 0, {}
local function result(has_next)
  local cursor = has_next and call('ZSCORE', list, last) .. '-' .. id_of(last) or nil
  for _, job in ipairs(vanished) do call('ZREM', list, job) end
  return {page = page, next = cursor}
end

while effort < MOST_EFFORT do
  local most = (arg.search or arg.state or arg.in_threads) and AT_ONCE or arg.most + 1
  local jobs, ids = call('ZRANGE', list, first, first + most - 1, 'REV'), {}
  if #jobs == 0 then return result(false) end
  for i = 1, #jobs do ids[i] = string.sub(jobs[i], id_starts) end
  local stubs = call('HMGET', key.archived(arg.team), unpack(ids))
  for i = 1, #jobs do
    local job, stub, is_wanted = jobs[i], stubs[i], false
    if stub then
      is_wanted = matches(ids[i], stub, arg.or_failed_items and unpack_stub(stub).failed_items)
        and not (arg.in_threads and not unpack_stub(stub).thread)
    elseif get(job, 'setting') or damage_of(job) then
      effort = effort + EFFORT_IF_HERE
      is_wanted = matches(ids[i], start_of_stub(job), arg.or_failed_items and get(job, 'failed_items'))
        and not (arg.in_threads and not get(job, 'thread'))
    else
      vanished[#vanished + 1] = job -- It was deleted after it had lost the name of its scope.
    end
    if is_wanted and #page == arg.most then return result(true) end
    if is_wanted then page[#page + 1] = described(job, stub and unpack_stub(stub)) end
    last = job
  end
  first, effort = first + #jobs, effort + #jobs
end
return result(true)
