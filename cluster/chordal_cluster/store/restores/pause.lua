-- Pauses restored jobs. Nobody knows how the runs that they were in the middle of have ended.
-- Keys: job, work, requests, request.
-- Flags: any-format.
local lost_ms = math.max(now - arg.taken_at, 0)

-- An effect may have been approved and made since. Any other request gets back the time that it had.
local function reopen(root, request)
  local asked = pick(request, {'kind', 'entry', 'expires_at'})
  if asked.kind == 'approval' and asked.entry and cjson.decode(asked.entry).listed then
    set(request, 'kind', 'escalation')
    unset(request, 'expires_at')
    unschedule(root, 'expire', request)
  elseif asked.expires_at then
    schedule(root, 'expire', request, add(request, 'expires_at', lost_ms))
  end
end

local function pause(root)
  if get(root, 'restored') == arg.id then return end -- Its reply was lost.
  set(root, 'restored', arg.id)
  local cause = get(root, 'paused')
  if not cause or cause == 'budget' or cause == 'person' then set(root, 'paused', 'restored') end
  note_unfinished(root, arg.taken_at)
  for _, request in ipairs(collect(call('SMEMBERS', key.requests(root)), if_open)) do reopen(root, request) end
  for _, job in ipairs(tree(root)) do
    if get(job, 'running_since') then add(job, 'running_since', lost_ms) end
    each_work(job, function(work)
      if get(work, 'token') then hand_back(work, 'its job was restored from a backup') end
      if get(work, 'kept_effect') then leave_unknown(work) end
      -- Its event may have come since, and can be sent again until the job is resumed. See waits/look.
      if (get(work, 'awaits') or '{}') ~= '{}' then
        call('HSETNX', work, 'waits_stopped_at', arg.taken_at)
        wake_up(work)
      end
    end)
  end
  touch(root)
end

for _, named in ipairs(is_restoring(arg.id) and arg.jobs or {}) do
  local root = key.job(unpack(named))
  guarded(root, pause, root)
end
