-- Where the index of `arg.team` and `arg.scope` is kept.

local function named(part) return key.knowledge(arg.team, arg.scope, part) end
