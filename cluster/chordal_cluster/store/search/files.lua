-- A page of an index's sources and their entries, and the cursor of the next.
-- Keys: knowledge.
-- Flags: reads.
local page = call('HSCAN', named('files'), arg.cursor, 'COUNT', 1000)
return {cursor = page[1], found = page[2]}
