-- One step of a search of a job's events: for those about a `subtask`, or of one of some `kinds`.
-- Keys: events, job.
-- Flags: reads.
local page = call('XRANGE', key.events(job), arg.cursor == '0' and arg.since or '(' .. arg.cursor, arg.last, 'COUNT', 5000)
local found, about = {}, arg.subtask and '"subtask":' .. cjson.encode(arg.subtask)
for i = 1, #page do
  local text = page[i][2][2]
  if about and string.find(text, about, 1, true) or arg.kinds and arg.kinds[string.match(text, '"kind":"([%w_]*)"')] then
    found[#found + 1] = {page[i][1], text}
  end
end
return {found = found, cursor = #page == 5000 and page[#page][1] or '0'}
