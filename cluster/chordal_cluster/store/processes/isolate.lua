-- Has every process run this code in processes of its own, for a while.
-- Keys: none of its own.
isolate(arg.codes, arg.proven)
