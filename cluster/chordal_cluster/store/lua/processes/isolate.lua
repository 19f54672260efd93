-- Has every process run this code in processes of its own, for a while.
isolate(arg.codes, arg.proven)
