-- A page of what changed after a change number. Nothing, if the caller's mark is not in this
-- history: Redis was flushed, replaced or restored from a backup, and the numbers mean other things.
-- Keys: knowledge.
-- Flags: reads.
local mark = get(named('head'), 'mark')
if not mark or (arg.mark and not call('ZSCORE', named('marks'), arg.mark)) then return nil end

local page = {mark = mark, after = arg.after, sources = {}, entries = {}}
local found = call('ZRANGE', named('changes'), arg.after + 1, '+inf', 'BYSCORE', 'LIMIT', 0, 1000, 'WITHSCORES')
local passages = 0
for i = 1, #found, 2 do
  local entry = get(named('files'), found[i])
  table.insert(page.sources, found[i])
  table.insert(page.entries, entry or false)
  page.after = tonumber(found[i + 1])
  passages = passages + (entry and cjson.decode(entry).passages or 0)
  if passages > 5000 then break end
end
page.last = page.after >= num(named('head'), 'change')
return page
