-- Notes the files that the `merge` function wrote and that were not kept.
-- Keys: work.
-- Flags: leased.
set_all(job, arg.fields)
