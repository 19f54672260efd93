-- The latest effects that an agent should know of, newest first: those of its lines, and then its
-- tools' calls in other jobs and earlier rounds. Work of its own round is none of its business.
-- Keys: job, work.
-- Flags: reads.
local job = key.job(arg.team, arg.job)
local root, record, found, seen = root_of(job), record_of(job), {}, {}

local function take(fields, is_in_line, wanted)
  local numbers = {}
  for _, field in ipairs(fields) do
    for _, number in ipairs(listed_in(record, field)) do numbers[#numbers + 1] = number end
  end
  table.sort(numbers)
  for i = #numbers, 1, -1 do
    if #found == arg.most then return end
    local entry = read_entry(record, numbers[i])
    if not seen[entry.number] and entry.state ~= 'failed' and wanted(entry) then
      seen[entry.number] = true
      found[#found + 1] = describe_entry(record, entry, true)
      found[#found].in_line = is_in_line
    end
  end
end

local line = get(key.work(job, arg.number), 'key')
local lines, tools = {'line:' .. line}, {}
for i, each in ipairs(arg.lines) do lines[i + 1] = 'line:' .. each end
for i, tool in ipairs(arg.tools) do tools[i] = 'tool:' .. tool end
take(lines, true, function(entry) return entry.line == line or entry.job ~= job end)
take(tools, false, function(entry)
  local is_earlier = entry.root ~= root or entry.root_round < num(root, 'round')
  return entry.holders > 0 and (is_earlier or entry.job == job and entry.round < num(job, 'round'))
end)
return found
