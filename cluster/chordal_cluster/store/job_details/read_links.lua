-- One step of a scan of a job's subtasks: each as a list of what `SubtaskLinks` has.
-- Keys: job, work.
-- Flags: reads.
local found, first = {}, tonumber(arg.cursor) + 1
for number = first, first + 1999 do
  local f = call('HMGET', key.work(job, number), 'id', 'round', 'state', 'needs', 'lineage', 'changes')
  if not f[1] then return {found = found, cursor = '0'} end
  found[#found + 1] = {number, f[1], tonumber(f[2]) or 0, f[3], f[4] or '', f[5] or '', f[6] or ''}
end
return {found = found, cursor = tostring(first + 1999)}
