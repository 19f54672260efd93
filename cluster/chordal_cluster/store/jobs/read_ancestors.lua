-- The subtasks that one depends on, directly or not.
-- Keys: job, work.
-- Flags: reads.
local found, seen = {{number = arg.number}}, {}
for _, each in ipairs(found) do
  pick(key.work(job, each.number), {'id', 'round', 'needs', 'changes', 'partial', 'replaced'}, each)
  for _, need in ipairs(cjson.decode(each.needs or '[]')) do
    if not seen[need[2]] then found[#found + 1] = {number = need[2]} end
    seen[need[2]] = true
  end
end
table.remove(found, 1)
return found
