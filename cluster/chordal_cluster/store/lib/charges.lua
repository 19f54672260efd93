-- A job's limits, the reservation that each model call holds while it is in flight, and its charge.

-- The models and budgets at which this script has made room for waiting work.
local freed = {gates = {}, budgets = {}}
local function free_budget(counts, calls) freed.budgets[counts] = (freed.budgets[counts] or 0) + calls end

local function job_and_above(job)
  local jobs = {job}
  while get(jobs[#jobs], 'parent') do jobs[#jobs + 1] = split(get(jobs[#jobs], 'parent')) end
  return jobs
end

-- A sub-team's job has the limits of its team's file, unless the root job was given others for it.
local function limit_of(job, unit)
  local root, field = root_of(job), 'max_' .. unit
  return tonumber(root ~= job and get(root, field .. ':' .. names_of(job)) or get(job, field))
end

-- The limits of a job, and of each job between it and its root.
local function sub_team_limits(job)
  return collect(job_and_above(job), function(each)
    if each == root_of(job) then return nil end
    local own = {team = names_of(each), level = num(each, 'depth'), tree_size = num(each, 'tree_size')}
    for _, unit in ipairs({'rounds', 'steps', 'depth', 'subtasks', 'nano', 'tokens', 'ms'}) do
      own[unit] = limit_of(each, unit)
    end
    return own
  end)
end

-- What usage counts against limits.
local function cost_of(used)
  return {
    nano = (used.nano or 0) + (used.lost_nano or 0),
    tokens = (used.input_tokens or 0) + (used.output_tokens or 0) + (used.lost_tokens or 0),
  }
end

local function spent(job)
  return cost_of(pick(job, {'nano', 'lost_nano', 'input_tokens', 'output_tokens', 'lost_tokens'}))
end

local function add_all(hash, amounts, suffix)
  for field, amount in pairs(amounts) do
    if amount ~= 0 then add(hash, field .. (suffix or ''), amount) end
  end
end

local function charge_accounts(bill, usage)
  local cost = cost_of(usage)
  enter_in_ledger(bill, usage)
  for counts in pairs(counts_for(bill)) do add_all(counts, cost) end
end

local function charge_team(bill, usage)
  add_all(key.totals(bill.team), usage)
  add_all(key.totals(bill.team), cost_of(usage), ':' .. math.floor(bill.at / DAY_MS))
  charge_accounts(bill, usage)
end

local function charge(work, bill, usage)
  charge_team(bill, usage)
  warn_of_budgets(root_of(split(work)), bill)
  while work do
    local job = split(work)
    add_all(work, usage)
    add_all(job, usage)
    work = get(job, 'parent')
  end
end

-- Notes that a job cannot go on within one of its limits. Returns the cause to pause its root for.
local function note_reached(job, name, needed)
  local root = root_of(job)
  if job == root then
    set(root, 'needed', needed)
    return name
  end
  local reached = cjson.decode(get(root, 'reached') or '{}')
  reached[names_of(job) .. '.' .. name] = {job = job, name = name, needed = needed}
  set(root, 'reached', cjson.encode(reached))
  return 'sub_team'
end

-- Each limit that a paused root job has reached, with its value, its use, and the use that is needed.
local function limits_reached(root)
  local cause, found = get(root, 'paused'), {}
  if not cause or cause == 'person' or cause == 'budget' then return nil end
  local reached = cjson.decode(get(root, 'reached') or '{}')
  if UNITS[cause] then reached.own = {job = root, name = cause, needed = num(root, 'needed')} end
  for _, each in pairs(reached) do
    local unit = UNITS[each.name]
    local used = spent(each.job)[unit] or num(each.job, 'ran_ms')
    local team = each.job ~= root and names_of(each.job) or nil
    found[#found + 1] = {team = team, unit = unit, figures = {limit_of(each.job, unit) or 0, used, each.needed}}
  end
  return found
end

-- A bill has what `enter_in_ledger` takes, and the call's worst case. This adds who pays.
local function bill_for(work, bill)
  local job = split(work)
  local team, own = home_of(job), names_of(job)
  bill.team, bill.account = team, get(root_of(job), 'account') or NO_SCOPE
  bill.worker = (own == team and '' or own .. '.') .. (get(work, 'worker') or '')
  return bill
end

-- In these jobs' limits, and in the budgets over them. With a `sign` of -1, it is handed back.
local function reserve(jobs, bill, sign)
  local amounts = {reserved_nano = sign * bill.nano, reserved_tokens = sign * bill.tokens}
  for _, job in ipairs(jobs) do
    add_all(job, amounts)
    if sign < 0 then free_budget(job, 1) end
  end
  for counts, ends in pairs(counts_for(bill)) do
    add_all(counts, amounts)
    if sign < 0 then free_budget(counts, 1) else keep_counts(counts, ends) end
  end
end

-- Each of a work's calls in flight has a slot, from 0. This ends the names of its fields.
local function of_slot(slot) return slot > 0 and '#' .. slot or '' end

local function call_fields(slot)
  local suffix = of_slot(slot)
  return 'call_gate' .. suffix, 'call_nano' .. suffix, 'call_tokens' .. suffix, 'call_at' .. suffix, 'call_model' .. suffix
end

local function begin_call(work, slot, gate, model, nano, tokens)
  local gate_field, nano_field, tokens_field, at_field, model_field = call_fields(slot)
  set(work, gate_field, gate, nano_field, nano, tokens_field, tokens, at_field, now, model_field, model)
  if slot > 0 and slot > num(work, 'call_slots') then set(work, 'call_slots', slot) end
  call('SADD', key.calls(gate), work .. of_slot(slot))
  reserve(job_and_above((split(work))), bill_for(work, {at = now, nano = nano, tokens = tokens}), 1)
end

-- Ends the work's call in that slot, if it has one, and returns its bill.
local function end_call(work, slot)
  local gate, nano, tokens, at, model = unpack(call('HMGET', work, call_fields(slot)))
  if not gate then return nil end
  local bill = bill_for(work, {gate = gate, model = model, at = tonumber(at), nano = tonumber(nano), tokens = tonumber(tokens)})
  unset(work, call_fields(slot))
  reserve(job_and_above((split(work))), bill, -1)
  call('SREM', key.calls(gate), work .. of_slot(slot))
  freed.gates[gate] = true
  return bill
end

-- Nobody knows what the provider billed for a call that was cut off, so it costs its worst case.
local function as_lost(bill) return {lost_requests = 1, lost_tokens = bill.tokens, lost_nano = bill.nano} end

local function charge_lost(work, bill)
  charge(work, bill, as_lost(bill))
  emit_for(work, 'model_call_lost', {tokens = bill.tokens, usd = bill.nano / 1e9})
end

-- With no `usage`, it was lost. Returns whether it was still in flight.
local function end_jobless_call(name, usage)
  local bill = all_of(name)
  if not bill.team then return false end
  call('DEL', name)
  call('ZREM', key.due(bill.team), 'call ' .. name)
  bill.at, bill.nano, bill.tokens = tonumber(bill.at), tonumber(bill.nano), tonumber(bill.tokens)
  reserve({}, bill, -1)
  if not usage or next(usage) then charge_team(bill, usage or as_lost(bill)) end
  return true
end
