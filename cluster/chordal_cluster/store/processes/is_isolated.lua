-- Whether this code is to run in processes of its own.
-- Keys: none of its own.
return is_isolated(arg.code)
