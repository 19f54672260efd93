-- The scope of each of these accounts.
-- Keys: scopes.
-- Flags: reads.
return pick(key.scopes(arg.team), arg.accounts)
