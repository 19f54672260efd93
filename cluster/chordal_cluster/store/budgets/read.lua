-- The budget of a scope, or of the team, and which of its parts were set by hand.
-- Keys: accounts, budgets, at_budget.
-- Flags: reads.
local account = not arg.scope and 'team' or get(key.accounts(arg.team), arg.scope) or 'unknown'
local found = describe_budget(budget_of(arg.team, account))
found.set = collect({'nano', 'tokens', 'per'}, function(part) return get(key.budgets(arg.team), account .. ':' .. part) and part end)
local from, to = arg.scope and account or '-inf', arg.scope and account or '+inf'
found.paused_jobs = account ~= 'unknown' and call('ZCOUNT', key.at_budget(arg.team), from, to) or 0
return found
