-- The bytes of as many of these blobs as make a modest reply.
-- Keys: blob.
-- Flags: reads.
local bytes = 0
for i, id in ipairs(arg.ids) do
  raw[i] = call('GET', key.blob(arg.team, id))
  bytes = bytes + #(raw[i] or '')
  if bytes > 8e6 then break end
end
