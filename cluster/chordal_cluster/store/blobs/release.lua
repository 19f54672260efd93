-- Ends a hold. Those of its blobs that were `moved` to the object store leave Redis.
-- Keys: blob_hold, blob, lost_blobs.
local hold = key.blob_hold(arg.team, arg.hold)
for _, id in ipairs(exists(hold) and arg.moved or {}) do call('UNLINK', key.blob(arg.team, id)) end
for _, id in ipairs(arg.mended) do call('SREM', key.lost_blobs(arg.team), id) end
end_hold(arg.team, hold)
