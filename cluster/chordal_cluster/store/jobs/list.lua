-- A page of a team's jobs, newest first, and where the next one starts.
-- It looks at only so many, so a page of matches may be short and yet have a next.
-- Keys: jobs, thread, job, archived.
-- Flags: reads.
local AT_ONCE, MOST_EFFORT, EFFORT_IF_HERE = 1000, 10000, 10
local page, list = {}, arg.thread and key.thread(arg.team, arg.thread) or key.jobs(arg.team, arg.scope)
local id_starts = #key.job(arg.team, '') + 1
local spellings = collect(arg.search or {}, string.lower)

local function has_spelling(text)
  text = string.lower(text)
  for _, spelling in ipairs(spellings) do
    if string.find(text, spelling, 1, true) then return true end
  end
end

local function matches(id, about)
  if arg.state and about.state ~= arg.state then return false end
  return not arg.search or has_spelling(id .. ' ' .. string.sub(about.goal or '', 1, GOAL_BYTES))
end

-- A stub has its texts as they are, so most are ruled out unread, and many at a time.
local function may_match(ids, stubs)
  if arg.state and not string.find(stubs, arg.state, 1, true) then return false end
  return not arg.search or has_spelling(stubs) or has_spelling(ids)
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
  local most = (arg.search or arg.state) and AT_ONCE or arg.most + 1
  local jobs, ids = call('ZRANGE', list, first, first + most - 1, 'REV'), {}
  if #jobs == 0 then return result(false) end
  for i = 1, #jobs do ids[i] = string.sub(jobs[i], id_starts) end
  local stubs = call('HMGET', key.archived(arg.team), unpack(ids))
  local is_likely = may_match(table.concat(ids, ' '), table.concat(collect(stubs, function(each) return each end)))
  for i, job in ipairs(jobs) do
    local stub, is_wanted = nil, false
    if stubs[i] then
      stub = is_likely and may_match(ids[i], stubs[i]) and unpack_stub(stubs[i])
      is_wanted = stub and matches(ids[i], stub)
    elseif get(job, 'setting') or damage_of(job) then
      effort, is_wanted = effort + EFFORT_IF_HERE, matches(ids[i], pick(job, {'state', 'goal'}))
    else
      vanished[#vanished + 1] = job -- It was deleted after it had lost the name of its scope.
    end
    if is_wanted and #page == arg.most then return result(true) end
    if is_wanted then page[#page + 1] = described(job, stub) end
    last = job
  end
  first, effort = first + #jobs, effort + #jobs
end
return result(true)
