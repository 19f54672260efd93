-- Where a team's cache entries are, or one scope's.
-- Keys: cache.
return key.cache(arg.team, arg.scope_id)
