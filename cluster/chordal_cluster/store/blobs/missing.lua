-- Which of these blobs must be uploaded.
-- Keys: blob.
local missing = {}
for _, id in ipairs(arg.ids) do
  if call('EXISTS', key.blob(arg.team, id)) == 0 then missing[#missing + 1] = id end
end
return missing
