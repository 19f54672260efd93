-- Sets parts of the budget of a scope, or of the team. 'default' gives one back to the team file.
-- Keys: budgets, receipt.
if not call('SET', key.receipt(arg.team, arg.receipt), 1, 'NX', 'PX', DAY_MS) then return end
local account = arg.scope and account_of(arg.team, arg.scope) or 'team'
for part, value in pairs(arg.parts) do
  local field = account .. ':' .. part
  if value == 'default' then unset(key.budgets(arg.team), field) else set(key.budgets(arg.team), field, value) end
end
audit(arg.team, {action = 'budget_set', by = arg.by, scope = arg.scope, budget = arg.text})
recheck_stopped(arg.team, account)
