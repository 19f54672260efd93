-- Adds blobs to a hold, and renews it. Returns those that are not known to have a content, those
-- that are known to be lost, the objects of both, and the root of the counts in the store. Returns
-- nil if the hold has lapsed.
-- Keys: blob_hold, blob_holds, blob_counts, lost_blobs.
local team, unsure, lost, objects = arg.team, {}, {}, {}
local hold = key.blob_hold(team, arg.hold)
if not (arg.is_new or exists(hold)) then return nil end
call('ZADD', key.blob_holds(team), now + HOLD_MS, hold)
for _, id in ipairs(arg.ids) do
  hold_blob(team, hold, id)
  local is_unsure, is_lost = arg.all or not has_content(team, id), call('SISMEMBER', key.lost_blobs(team), id) == 1
  if is_unsure then unsure[#unsure + 1] = id end
  if is_lost then lost[#lost + 1] = id end
  if is_unsure or is_lost then objects[id] = object_of(team, id) end
end
return {unsure = unsure, lost = lost, objects = objects, root = get(key.blob_counts(team), 'root')}
