-- Puts a team file's budgets in force. With `unless_deployed`, only if no file's are.
-- A supervisor's file is recorded even if it has none, so that no client's copy replaces it.
-- Keys: budgets, deployed_budgets.
local deployed = call('GET', key.deployed_budgets(arg.team))
if deployed == arg.text or deployed and arg.unless_deployed then return end
if not (deployed or arg.by_supervisor or next(arg.budgets)) then return end
call('SET', key.deployed_budgets(arg.team), arg.text)
for _, kind in ipairs({'team', 'scope'}) do
  for _, part in ipairs({'nano', 'tokens', 'per'}) do
    local field, value = 'file:' .. kind .. ':' .. part, (arg.budgets[kind] or {})[part]
    if value then set(key.budgets(arg.team), field, value) else unset(key.budgets(arg.team), field) end
  end
end
if deployed or next(arg.budgets) then audit(arg.team, {action = 'budget_set', by = 'team file', budget = arg.text}) end
recheck_stopped(arg.team)
