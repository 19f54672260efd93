-- A page of the changes to the numbers of blobs' users, and the blobs among them that are in Redis.
-- Keys: blob_users, blob, blob_counts.
local page, changes, here = call('HSCAN', key.blob_users(arg.team), arg.cursor, 'COUNT', 10000), {}, {}
for i = 1, #page[2], 2 do
  local id, change = page[2][i], tonumber(page[2][i + 1])
  if change <= 0 or not arg.only_unused then
    changes[id] = change
    if exists(key.blob(arg.team, id)) then here[#here + 1] = id end
  end
end
return pick(key.blob_counts(arg.team), {'root', 'version'}, {cursor = page[1], changes = changes, here = here})
