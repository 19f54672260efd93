-- Jobs of which Redis has lost keys, as it does when it evicts. Such a job is failed and fenced
-- off, since going on might repeat work. It can still be listed and deleted.

local function is_known(job)
  return call('EXISTS', job, key.work(job, 0), key.events(job)) > 0
    or call('ZSCORE', key.jobs((names_of(job))), job) ~= false
end

-- What is missing from a root job, in words, if anything is.
local function missing_from(root)
  local requests = call('SMEMBERS', key.requests(root))
  for _, request in ipairs(requests) do
    if not get(request, 'work') then return 'a request' end
  end
  if #requests < num(root, 'asks') then return 'its requests' end
  local record = record_of(root)
  if get(root, 'setting') and not (record and get(record, 'members')) then return 'its record of effects' end
  local jobs = tree(root)
  for _, job in ipairs(jobs) do
    if not get(job, 'setting') then return job == root and 'its record' or "a sub-team's record" end
    for number = 0, num(job, 'size') do
      local work = key.work(job, number)
      local about = pick(work, {'worker', 'entries', 'child'})
      -- The list of sub-teams' jobs can be made again.
      if about.child and call('SADD', key.family(root), about.child) == 1 then table.insert(jobs, about.child) end
      local whose = number == 0 and "the supervisor's " or "a subtask's "
      if not about.worker then return whose .. 'record' end
      if about.entries and is_short(work) then return whose .. 'journal' end
    end
  end
end

local function quarantine(root, what)
  local team, family = names_of(root), {}
  for _, job in ipairs(tree(root)) do
    family[job] = true
    call('SREM', key.active(team), job)
  end
  -- Found through the processes, since the job may no longer know its own size.
  for _, process in ipairs(call('ZRANGE', key.processes, 0, -1)) do
    for token, work in pairs(all_of(key.holds(process))) do
      if family[split(work)] then
        end_lease(work)
        unset(key.holds(process), token)
      end
    end
  end
  local unlisted = call('SCARD', key.requests(root)) < num(root, 'asks') or not get(root, 'setting')
  for _, entry in ipairs(unlisted and call('ZRANGE', key.request_ids(team), 0, -1) or {}) do
    local request = string.match(entry, ' (.*)$')
    if get(request, 'job') == id_of(root) then call('SADD', key.requests(root), request) end
  end
  for _, request in ipairs(call('SMEMBERS', key.requests(root))) do
    call('ZREM', key.inbox(team), request)
    set(request, 'closed_at', now)
  end
  local was = get(root, 'state')
  if not SETTLED[was] then
    count(root, was, 'failed')
    set(root, 'state', 'failed', 'finished_at', now)
  end
  set(root, 'damaged', what)
  follow_state(root, 'failed')
  to_publish[key.on_state(root)], to_publish[key.on_event(root)] = true, true
end

-- What a job has lost, if anything. The first to find out quarantines it.
local function damage_of(job)
  local root = root_of(job)
  local what = get(root, 'damaged')
  if not what and is_known(root) and not stub_of(root) then
    what = missing_from(root)
    if what then quarantine(root, what) end
  end
  return what
end

-- Runs one job's share of a script, so that its damage stops no other job's.
-- Returns whether it ran to its end.
local function guarded(job, step, ...)
  if get(root_of(job), 'damaged') then return false end
  local worked, problem = pcall(step, ...)
  if not worked and not damage_of(job) then error(problem, 0) end
  return worked
end

-- The job that the script is about. If the script fails, that job is searched for damage.
local subject = arg.job and arg.team and key.job(arg.team, arg.job)

-- Fails the script if its job is known to be damaged or, with `search`, turns out to be.
local function require_whole(search)
  local gone = not get(subject, 'setting')
  if get(root_of(subject), 'damaged') or (search or gone) and damage_of(subject) then error('damaged') end
end
