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

-- A job that had not ended, or had failed, may have gone on after its backup was taken. It may then
-- have done what its record of effects does not show. So it is in doubt, and for a time its family too.
local FAMILY_IN_DOUBT_MS = 30 * 86400000

-- Returns when the backup was taken, if the job is in doubt or, with `or_family`, its family is.
local function restored_from(root, or_family)
  local restore = pick(key.restored, {'taken_at', 'at'})
  local taken_at = tonumber(restore.taken_at)
  if not taken_at then return nil end
  local job = pick(root, {'created_at', 'state', 'finished_at', 'restored', 'effects'})
  local was_over = job.state == 'cancelled' and tonumber(job.finished_at) <= taken_at
  local is_in_doubt = job.restored or (tonumber(job.created_at) or math.huge) <= taken_at and not was_over
  if is_in_doubt and job.state ~= 'done' then return taken_at end
  local since = or_family and job.effects and tonumber(get(job.effects, 'unfinished_at'))
  return since and since <= taken_at and now < restore.at + FAMILY_IN_DOUBT_MS and taken_at or nil
end

local function note_unfinished(root, at)
  local record = get(root, 'effects')
  if record and num(record, 'members') > 0 and at < (tonumber(get(record, 'unfinished_at')) or math.huge) then
    set(record, 'unfinished_at', at)
  end
end

-- How many parts that restore has written, if it is the one that is under way.
local function is_restoring(id) return tonumber(string.match(backup or '', '^restoring ' .. id .. ' (%d+)$') or '') end
