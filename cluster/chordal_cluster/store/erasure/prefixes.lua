-- Where a scope's cache entries and its threads' records of effects are. With none, a team's cache.
-- Keys: cache, thread_effects.
return {cache = key.cache(arg.team, arg.scope_id), effects = key.thread_effects(arg.team, arg.scope, '')}
