-- Makes blobs the job's own, storing any whose bytes are the further arguments.
-- Returns those that Redis lacks.
-- Keys: work, blob, blobs.
-- Flags: leased.
local root = root_of(job)
local missing, new, sizes = {}, {}, {}
for i, id in ipairs(arg.ids) do
  local blob = key.blob(home_of(root), id)
  if ARGV[i + 1] then call('SET', blob, ARGV[i + 1], 'NX') end
  if not exists(blob) then
    missing[#missing + 1] = id
  elseif call('SISMEMBER', key.blobs(root), id) == 0 then
    use_blob(root, id)
    new[#new + 1] = id
    sizes[#new] = ARGV[i + 1] and #ARGV[i + 1]
  end
end
count_blobs(root, new, sizes)
return missing
