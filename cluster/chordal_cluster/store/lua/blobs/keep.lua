-- Makes blobs the job's own, storing any whose bytes are the further arguments.
-- Returns those that Redis lacks.
-- Keys: work, blob; more through lib/jobs, lib/leases.
local work = leased()
if not work then return 'lost' end
local root = root_of(split(work))
local missing = {}
for i, id in ipairs(arg.ids) do
  local blob = key.blob(home_of(root), id)
  if ARGV[i + 1] then call('SET', blob, ARGV[i + 1], 'NX') end
  if call('EXISTS', blob) == 1 then use_blob(root, id) else missing[#missing + 1] = id end
end
return missing
