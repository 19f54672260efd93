-- The name under which an index is kept.
-- Keys: knowledge.
-- Flags: reads.
return index_name()
