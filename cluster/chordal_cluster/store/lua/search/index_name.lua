-- The name under which an index is kept.
-- Keys: knowledge.
return index_name()
