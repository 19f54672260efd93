-- The budgets of a team and of each scope, for a day or a month. The team's `budgets` hash has:
--   file:team:<part>, file:scope:<part>    from the team file     <account>:<part>   from `budget --set`
-- A part is `nano`, `tokens` or `per`, and the team's own account is 'team'.
-- What is spent and reserved is counted with no budget too, so that a new one holds at once.

local UNITS = {usd = 'nano', tokens = 'tokens', seconds = 'ms'}
local WARN_AT = 0.8
local COUNTS_KEPT_MS = 3 * DAY_MS -- past their period's end, for the calls that were in flight

local function accounts_over(account) return {'team', account ~= NO_SCOPE and account or nil} end

-- Each hash in which a call counts, with when its period ends.
local function counts_for(bill)
  local found = {}
  for _, period in pairs(periods_at(bill.at)) do
    for _, account in ipairs(period.ends + COUNTS_KEPT_MS > now and accounts_over(bill.account) or {}) do
      found[key.spent(bill.team, account, period.name)] = period.ends
    end
  end
  return found
end

local function keep_counts(counts, ends) call('PEXPIRE', counts, ends + COUNTS_KEPT_MS - now) end

local function budget_of(team, account, at)
  local kind = account == 'team' and 'team' or 'scope'
  local own, file = account .. ':', 'file:' .. kind .. ':'
  local said = call('HMGET', key.budgets(team),
    own .. 'nano', file .. 'nano', own .. 'tokens', file .. 'tokens', own .. 'per', file .. 'per')
  local per = said[5] or said[6] or 'month'
  local period = periods_at(at or now)[per]
  return {
    kind = kind, nano = tonumber(said[1] or said[2]), tokens = tonumber(said[3] or said[4]),
    per = per, ends = period.ends, counts = key.spent(team, account, period.name),
  }
end

-- Those that set a limit.
local function budgets_over(team, account, at)
  return collect(exists(key.budgets(team)) and accounts_over(account) or {}, function(each)
    local budget = budget_of(team, each, at)
    return (budget.nano or budget.tokens) and budget
  end)
end

local function budgets_of(root) return budgets_over(home_of(root), get(root, 'account') or NO_SCOPE) end

-- As `Budget` has it.
local function describe_budget(budget)
  return {
    of = budget.kind, resets_at = budget.ends, is_too_small = budget.never,
    limit = {usd = budget.nano and budget.nano / 1e9, tokens = budget.tokens, per = budget.per},
    spent = {usd = num(budget.counts, 'nano') / 1e9, tokens = num(budget.counts, 'tokens')},
  }
end

-- The larger share that is spent, of its dollars and its tokens.
local function share_spent(budget)
  local function share(unit) return budget[unit] and num(budget.counts, unit) / math.max(budget[unit], 1) or 0 end
  return math.max(share('nano'), share('tokens'))
end

-- Once in a period for each limit, so a budget that is raised is told of again. One costly call may
-- be refused early, which must not silence the notice that the budget has really run out.
local function tell_once(root, kind, budget)
  local about = {kind, budget.nano or '', budget.tokens or '', tostring(share_spent(budget) < WARN_AT)}
  if call('HSETNX', budget.counts, table.concat(about, ' '), 1) == 0 then return end
  keep_counts(budget.counts, budget.ends)
  local event = emit(root, kind, {of = budget.kind, resets_at = budget.ends, is_too_small = budget.never})
  set(root, 'for_notice:' .. event, cjson.encode(describe_budget(budget)))
  announce(root, event, true)
end

local function warn_of_budgets(root, bill)
  for _, budget in ipairs(budgets_over(bill.team, bill.account, bill.at)) do
    local share = budget.ends > now and share_spent(budget) or 0
    if share >= WARN_AT then tell_once(root, 'budget_warning', budget) end
    if share >= 1 then tell_once(root, 'budget_reached', budget) end
  end
end

local function until_room(budget) return budget.never and math.huge or budget.ends end

-- Of the budgets that have no room for a cost, the one that will have it last. With `never`, the
-- cost is more than all of it.
local function lacking_room(budgets, cost)
  local found
  for _, budget in ipairs(budgets) do
    for _, unit in ipairs({'nano', 'tokens'}) do
      if budget[unit] and cost[unit] and not budget.never and num(budget.counts, unit) + cost[unit] > budget[unit] then
        budget.never = cost[unit] > budget[unit] or nil
        if not found or until_room(budget) > until_room(found) then found = budget end
      end
    end
  end
  return found
end

-- Of a root job's calls that were refused, the cost of the one with the least of that unit.
local function least_refused(root, unit)
  local nano, tokens = string.match(get(root, 'refused:' .. unit) or '', '^(%d*) (%d+)$')
  return {nano = tonumber(nano or ''), tokens = tonumber(tokens or '')}
end

-- The budget that keeps all those calls waiting, if one does.
local function stopping_budget(root)
  local one = lacking_room(budgets_of(root), least_refused(root, 'nano'))
  local other = one and lacking_room(budgets_of(root), least_refused(root, 'tokens'))
  return other and (until_room(other) < until_room(one) and other or one)
end

local function stop_at_budget(root, budget, cost)
  for _, unit in ipairs({'nano', 'tokens'}) do
    if (cost[unit] or 0) < (least_refused(root, unit)[unit] or math.huge) then
      set(root, 'refused:' .. unit, (cost.nano and string.format('%d', cost.nano) or '') .. string.format(' %d', cost.tokens))
    end
  end
  set(root, 'met_budget', 1)
  call('HSETNX', root, 'starved_of', 'budget')
  call('ZADD', key.at_budget(home_of(root)), get(root, 'account') or NO_SCOPE, root)
  schedule(root, 'budget', root, budget.ends)
  tell_once(root, 'budget_reached', budget)
end

local function forget_budget_stop(root)
  if call('HDEL', root, 'refused:nano', 'refused:tokens') == 0 then return end
  call('ZREM', key.at_budget(home_of(root)), root)
  unschedule(root, 'budget', root)
end

-- After a change to an account's budget, or with none, to any.
local function recheck_stopped(team, account)
  local is_one = account and account ~= 'team'
  for _, root in ipairs(call('ZRANGE', key.at_budget(team), is_one and account or '-inf', is_one and account or '+inf', 'BYSCORE')) do
    schedule(root, 'budget', root, now)
  end
end
