-- Where the records of effects of a scope's threads are.
-- Keys: thread_effects.
return key.thread_effects(arg.team, arg.scope, '')
