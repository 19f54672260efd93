-- Has every process run this code in processes of its own, for a while.
-- Keys: none of its own; more through lib/crashes.
isolate(arg.codes, arg.proven)
