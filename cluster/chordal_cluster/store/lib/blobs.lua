-- Who uses a blob. With no object store, the team's `blob_users` hash has the number of jobs, and
-- a blob goes with its last. With one, the numbers are in the store too (blobs/counts.py), and the
-- hash has only their changes, until blobs/commit_counts takes them.
--
-- A blob that some job uses always has its content, in Redis or in the store. Whoever is about to
-- use any other first holds it, which keeps it from the trash, and only then looks for its content.

local HOLD_MS = 60000

local function use_blob(root, id)
  if call('SADD', key.blobs(root), id) == 0 then return end
  add(key.blob_users(home_of(root)), id, 1)
  call('PERSIST', key.blob(home_of(root), id))
end

local function release_blobs(root)
  local team, is_counted_here = home_of(root), not has_store()
  for _, id in ipairs(call('SMEMBERS', key.blobs(root))) do
    if add(key.blob_users(team), id, -1) <= 0 and is_counted_here then
      unset(key.blob_users(team), id)
      call('UNLINK', key.blob(team, id))
    end
  end
end

local function has_content(team, id) return num(key.blob_users(team), id) > 0 or exists(key.blob(team, id)) end

local function object_of(team, id) return get(key.blob_names(team), id) or id end

-- A request to delete an object may land long after it was sent. So once one may be under way, the
-- blob's next object gets another name.
local function retire_object(team, name)
  local id = string.match(name, '^%x+')
  if id and #id == 40 and object_of(team, id) == name then set(key.blob_names(team), id, id .. '.' .. now) end
end

local function hold_blob(team, hold, id)
  if call('SADD', hold, id) == 0 then return end
  add(key.blob_holders(team), id, 1)
  local name = object_of(team, id)
  local taken_until = call('ZSCORE', key.trash(team), name)
  if taken_until == '0' then call('ZREM', key.trash(team), name) elseif taken_until then retire_object(team, name) end
end

-- Each blob is then looked at again, since it may have been uploaded for nobody.
local function end_hold(team, hold)
  for _, id in ipairs(call('SMEMBERS', hold)) do
    if add(key.blob_holders(team), id, -1) <= 0 then unset(key.blob_holders(team), id) end
    add(key.blob_users(team), id, 0)
  end
  call('UNLINK', hold)
  call('ZREM', key.blob_holds(team), hold)
end
