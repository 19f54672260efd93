-- Pauses restored jobs. Nobody knows how the runs that they were in the middle of have ended.
-- Keys: job, work.
-- Flags: any-format.
local function pause(root)
  local cause = get(root, 'paused')
  if not cause or cause == 'budget' then set(root, 'paused', 'restored') end
  for _, job in ipairs(tree(root)) do
    -- The time since the backup was no running time.
    if get(job, 'running_since') then set(job, 'running_since', now - math.max(arg.taken_at - num(job, 'running_since'), 0)) end
    each_work(job, function(work)
      if get(work, 'token') then hand_back(work, 'its job was restored from a backup') end
      if get(work, 'kept_effect') then leave_unknown(work) end
    end)
  end
  touch(root)
end

for _, named in ipairs(is_restoring(arg.id) and arg.jobs or {}) do
  local root = key.job(unpack(named))
  guarded(root, pause, root)
end
