-- Adds digests to a tool's migrated entries. Only a worker knows the schema that they depend on.
-- Keys: job.
local record = record_of(job)
if not get(record, 'unindexed:' .. arg.tool) then return end
for _, each in ipairs(arg.entries) do
  local entry = read_entry(record, each.number)
  for _, digest in ipairs(each.digests) do table.insert(entry.digests, digest) end
  write_entry(record, entry)
  index_entry(record, entry, each.digests)
  take_off_list(record, 'unindexed:' .. arg.tool, each.number)
end
