-- Lets a call that belongs to no job go, reserving its worst case, or says what it must wait for.
-- If its end is not heard of in time, the reconciler charges it as lost.
-- Keys: gate, jobless_call, due.
local name, gate = key.jobless_call(arg.team, arg.id), key.gate(arg.gate)
if exists(name) then return {verdict = 'go'} end
local account = account_of(arg.team, arg.scope)
local budgets = budgets_over(arg.team, account)
local lacking = lacking_room(budgets, arg)
if lacking then return {verdict = 'starved', budget = describe_budget(lacking)} end
for _, budget in ipairs(budgets) do
  for _, unit in ipairs({'nano', 'tokens'}) do
    if budget[unit] and not arg[unit] then return {verdict = 'unpriced'} end
    if budget[unit] and num(budget.counts, unit) + num(budget.counts, 'reserved_' .. unit) + arg[unit] > budget[unit] then
      return {verdict = 'crowded', ms = 250}
    end
  end
end
local wait = math.max(ahead_at(gate, 'requests_at'), ahead_at(gate, 'tokens_at'))
if wait > 0 then return {verdict = 'wait', ms = wait} end

book_call(arg.gate, arg.request_ms or 0, (arg.token_ms or 0) * arg.tokens)
local bill = {
  team = arg.team, account = account, worker = arg.worker, model = arg.model, at = now,
  nano = arg.nano or 0, tokens = arg.tokens,
}
set_all(name, bill)
reserve({}, bill, 1)
call('ZADD', key.due(arg.team), now + arg.timeout_ms, 'call ' .. name)
return {verdict = 'go'}
