-- A page of an index's sources and their entries, and the cursor of the next.
-- Keys: knowledge.
-- Flags: reads.
return call('HSCAN', named('files'), arg.cursor, 'COUNT', 1000)
