-- Adds blobs to a hold, and renews it. Returns the objects of those that are not known to have a
-- content, which of them are known to be lost, and the root of the counts in the store. Returns nil
-- if the hold has lapsed.
-- Keys: blob_hold, blob_holds, blob_counts, lost_blobs.
local hold, objects, lost = key.blob_hold(arg.team, arg.hold), {}, {}
if not (arg.is_new or exists(hold)) then return nil end
call('ZADD', key.blob_holds(arg.team), now + HOLD_MS, hold)
for _, id in ipairs(arg.ids) do
  hold_blob(arg.team, hold, id)
  lost[id] = call('SISMEMBER', key.lost_blobs(arg.team), id) == 1 or nil
  if arg.all or lost[id] or not has_content(arg.team, id) then objects[id] = object_of(arg.team, id) end
end
return {objects = objects, lost = lost, root = get(key.blob_counts(arg.team), 'root')}
