-- The bytes of as many of these blobs as make a modest reply. Returns the objects of those that
-- Redis lacks.
-- Keys: blob, blob_names.
-- Flags: reads.
local bytes, objects = 0, {}
for i, id in ipairs(arg.ids) do
  raw[i] = call('GET', key.blob(arg.team, id))
  if not raw[i] then objects[id] = object_of(arg.team, id) end
  bytes = bytes + #(raw[i] or '')
  if bytes > 8e6 then break end
end
return objects
