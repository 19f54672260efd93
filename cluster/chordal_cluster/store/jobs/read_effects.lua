-- A page of the effects of a job and of the sub-teams' jobs below it, or its `last` few.
-- Keys: job.
-- Flags: reads.
local root, record, page, bytes = root_of(job), record_of(job), {}, 0

local function is_below(other)
  for _, each in ipairs(job_and_above(other)) do
    if each == job then return true end
  end
end

if arg.last then arg.cursor = math.max(num(root, 'effects_held') - arg.last, 0) end
for position = arg.cursor + 1, num(root, 'effects_held') do
  if position > arg.cursor + 500 or bytes > 8e6 then return {found = page, cursor = position - 1} end
  local entry = read_entry(record, held_by(root, position))
  if entry.listed and is_below(entry.job) then
    local found = describe_entry(record, entry, arg.results)
    page[#page + 1] = found
    bytes = bytes + #(found.call or '') + #(found.result or '')
  end
end
return {found = page, cursor = '0'}
