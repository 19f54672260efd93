-- A page of subtasks, short enough not to hold Redis up.
-- Keys: job, work.
-- Flags: reads.
local fields = {'child', unpack(USAGE)}
for _, field in ipairs(SUBTASK_FIELDS) do fields[#fields + 1] = field end
if arg.outputs then fields[#fields + 1] = 'output' end
if arg.inputs then fields[#fields + 1] = 'input' end
local page, bytes = {}, 0
for number = arg.after + 1, math.min(num(job, 'size'), arg.after + 500) do
  local subtask = pick(key.work(job, number), fields, {number = number})
  if subtask.child then subtask.child_team, subtask.child = names_of(subtask.child) end
  page[#page + 1] = subtask
  bytes = bytes + #(subtask.output or '') + #(subtask.input or '') + #subtask.spec
  if bytes > 8e6 then break end
end
return page
