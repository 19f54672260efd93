-- Where a team's cache entries are, or one scope's. Format 1's keys do not tell their scope.
-- Keys: cache, old_cache.
local prefixes = {key.cache(arg.team, arg.scope_id)}
for _, name in ipairs(arg.names) do prefixes[#prefixes + 1] = key.old_cache(name) end
return prefixes
