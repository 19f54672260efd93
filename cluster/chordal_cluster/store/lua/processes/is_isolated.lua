-- Whether this code is to run in processes of its own.
-- Keys: none of its own; more through lib/crashes.
return is_isolated(arg.code)
