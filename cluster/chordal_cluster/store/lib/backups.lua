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

-- A restored job may have gone on after its backup was taken, and done what its record of effects does
-- not show. That is in doubt until the job is done, by when a person has been asked about each effect.
-- Returns when the backup was taken, if this job is in doubt or, with `or_family`, any of its family.
local function restored_from(root, or_family)
  local taken_at = tonumber(call('GET', key.restored))
  if not taken_at then return nil end
  local job = pick(root, {'created_at', 'state', 'finished_at', 'restored', 'effects'})
  local was_over = job.state == 'cancelled' and tonumber(job.finished_at) <= taken_at
  local is_in_doubt = job.restored or (tonumber(job.created_at) or math.huge) <= taken_at and not was_over
  if is_in_doubt and job.state ~= 'done' then return taken_at end
  return or_family and job.effects and num(job.effects, 'in_doubt') > 0 and taken_at or nil
end

local function put_in_doubt(root)
  if call('HSETNX', root, 'restored', 1) == 1 then add(get(root, 'effects'), 'in_doubt', 1) end
end

local function end_doubt(root)
  if call('HDEL', root, 'restored') == 1 then add(get(root, 'effects'), 'in_doubt', -1) end
end

-- How many parts that restore has written, if it is the one that is under way.
local function is_restoring(id) return tonumber(string.match(backup or '', '^restoring ' .. id .. ' (%d+)$') or '') end
