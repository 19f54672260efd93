-- The budget of a scope, or of the team, and which of its parts were set by hand.
-- Keys: accounts, budgets.
-- Flags: reads.
local account = not arg.scope and 'team' or get(key.accounts(arg.team), arg.scope) or 'unknown'
local found = describe_budget(budget_of(arg.team, account))
found.set = collect({'nano', 'tokens', 'per'}, function(part) return get(key.budgets(arg.team), account .. ':' .. part) and part end)
return found
