-- The name under which an index is kept.
return index_name()
