-- Counts the bytes that a scope's `user` tokens make the cluster keep. The scope's `stored` hash has:
--   total        the sum of the others             ceiling      the total at which its jobs pause
--   job:<job>    a root job that a user started    said:<job>   users' messages and answers to any job
--   blob:<id>    how many of their jobs use it      size:<id>    its bytes, which count once
--   files:<job>  the blobs that only an archived job had, as one sum. Its field `folded` says so
-- What Redis lets expire is counted in `expiring`, under the hour in which it will be gone.

local OVERHEAD = {job = 6000, write = 300, blob = 400, blob_use = 80, chat = 600}
local HOUR_MS = 3600000

local function stored_by(root)
  local scope = get(root, 'scope')
  return scope and key.stored(home_of(root), scope)
end

-- The scope's hash, if a user started the job.
local function charged_for(root)
  local stored = stored_by(root)
  return stored and get(stored, 'job:' .. root) and stored
end

local function count_stored(stored, field, bytes)
  add(stored, field, bytes)
  return add(stored, 'total', bytes)
end

-- Returns the field that has them.
local function count_expiring(team, scope, bytes, seconds)
  local expiring, hour = key.expiring(team, scope), math.ceil((now + seconds * 1000) / HOUR_MS)
  add(expiring, hour, bytes)
  call('EXPIRE', expiring, 26 * 3600)
  return hour
end

local function uncount_expiring(team, scope, counted)
  local expiring = key.expiring(team, scope)
  if add(expiring, counted.hour, 0 - counted.bytes) <= 0 then unset(expiring, counted.hour) end
end

local function has_room(team, quota, bytes)
  local expiring = key.expiring(team, quota.scope)
  for hour, held in pairs(all_of(expiring)) do
    if hour * HOUR_MS > now then bytes = bytes + held else unset(expiring, hour) end
  end
  return num(key.stored(team, quota.scope), 'total') + bytes <= quota.most_bytes
end

-- Counts a user's message or answer, unless there is no room for it. It is kept twice: in an
-- event, and for its reader.
local function admit_text(root, quota, text)
  local bytes = 2 * (#cjson.encode(text) + OVERHEAD.write)
  if not has_room(home_of(root), quota, bytes) then return false end
  return count_stored(key.stored(home_of(root), quota.scope), 'said:' .. root, bytes)
end

-- For blobs that the job has just begun to use. One of unknown size is read, since the least ACL
-- has no STRLEN. If that is in the object store, the job that uploaded it has paid for it.
local function count_blobs(root, ids, sizes)
  local stored, bytes = charged_for(root), 0
  if not stored then return end
  local is_folded = get(root, 'folded')
  for i, id in ipairs(ids) do
    if is_folded or add(stored, 'blob:' .. id, 1) == 1 then
      local size = (sizes[i] or #(call('GET', key.blob(home_of(root), id)) or '')) + OVERHEAD.blob
      if is_folded then add(stored, 'files:' .. root, size) else set(stored, 'size:' .. id, size) end
      bytes = bytes + size
    end
  end
  add(stored, 'total', bytes)
  count_stored(stored, 'job:' .. root, #ids * OVERHEAD.blob_use)
end

-- Returns the bytes of the blobs that only this job had.
local function uncount_blobs(root)
  local stored, bytes = charged_for(root), 0
  for _, id in ipairs(stored and not get(root, 'folded') and call('SMEMBERS', key.blobs(root)) or {}) do
    if add(stored, 'blob:' .. id, -1) <= 0 then
      bytes = bytes + num(stored, 'size:' .. id)
      unset(stored, 'blob:' .. id, 'size:' .. id)
    end
  end
  return bytes
end

local function fold_blobs(root)
  if not charged_for(root) then return end
  local bytes = uncount_blobs(root)
  if bytes > 0 then add(charged_for(root), 'files:' .. root, bytes) end
  set(root, 'folded', 1)
end

-- A write under a lease keeps about what it was sent. A job that was let in goes on past its
-- scope's limit, up to the ceiling. An operator who resumes it from there has the last word.
local function count_leased_write()
  local root = root_of(key.job(arg.team, arg.job))
  local stored = charged_for(root)
  if not stored then return end
  local total = count_stored(stored, 'job:' .. root, #ARGV[1] + OVERHEAD.write)
  if total <= (tonumber(get(stored, 'ceiling')) or math.huge) or SETTLED[get(root, 'state')] then return end
  if not is_paused(root) and call('HSETNX', root, 'was_at_ceiling', 1) == 1 then
    set(root, 'paused', 'stored')
    touch(root)
  end
end

-- For a job that is about to be deleted, while it still lists its blobs.
local function release_stored(root)
  local stored = stored_by(root)
  if not (stored and get(stored, 'total')) then return end
  local bytes = num(stored, 'job:' .. root) + num(stored, 'said:' .. root) + uncount_blobs(root)
  -- The next turn of its thread has taken its files over.
  local files, thread = num(stored, 'files:' .. root), get(root, 'thread_key')
  local heir = files > 0 and thread and call('ZRANGE', thread, '(' .. num(root, 'turn'), '+inf', 'BYSCORE', 'LIMIT', 0, 1)[1]
  if heir then add(stored, 'files:' .. heir, files) else bytes = bytes + files end
  unset(stored, 'job:' .. root, 'said:' .. root, 'files:' .. root)
  if add(stored, 'total', 0 - bytes) <= 0 then call('DEL', stored) end
end
