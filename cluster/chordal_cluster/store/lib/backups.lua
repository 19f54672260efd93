-- What a backup leaves in Redis, and what a restore means for the jobs that it brings back.

-- Returns whether any are left.
local function drop_backup_copies()
  local names = call('SSCAN', key.backup_keys, 0, 'COUNT', 1000)[2]
  for _, name in ipairs(names) do
    call('UNLINK', key.backup_copy(name))
    call('SREM', key.backup_keys, name)
  end
  return exists(key.backup_keys)
end

-- When the backup was taken that a job comes from, unless it was over by then. Such a job may have
-- gone on after that, and done what its record does not show.
local function restored_from(root)
  local taken_at = tonumber(call('GET', key.restored))
  if not taken_at then return nil end
  local job = pick(root, {'created_at', 'state', 'finished_at', 'restored'})
  local was_over = (job.state == 'done' or job.state == 'cancelled') and tonumber(job.finished_at) <= taken_at
  return (job.restored or (tonumber(job.created_at) or math.huge) <= taken_at and not was_over) and taken_at or nil
end

-- How many parts that restore has written, if it is the one that is under way.
local function is_restoring(id) return tonumber(string.match(backup or '', '^restoring ' .. id .. ' (%d+)$') or '') end
