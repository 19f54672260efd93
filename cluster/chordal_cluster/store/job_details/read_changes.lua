-- The subtasks that a page of events is about, whether a round began in it, and where it ended.
-- Keys: events, job.
-- Flags: reads.
local page, changed, has_round = call('XRANGE', key.events(job), '(' .. arg.after, '+', 'COUNT', 2000), {}, false
for _, entry in ipairs(page) do
  local event = cjson.decode(entry[2][2])
  if event.subtask then changed[event.subtask] = true end
  has_round = has_round or string.sub(event.kind, 1, 6) == 'round_'
end
local last = page[1] and page[#page][1] or arg.after
return {changed = changed, has_round = has_round, last = last, has_more = #page == 2000, waiting = num(job, 'n:waiting')}
