-- Usage, limits, and the reservation that each model call holds while it is in flight.
-- Money is counted in whole billionths of a dollar, so sums are exact.

local USAGE = {
  'requests', 'input_tokens', 'output_tokens', 'nano', 'unpriced_requests',
  'cache_read_tokens', 'cache_write_tokens', 'cache_saved_nano',
  'lost_requests', 'lost_tokens', 'lost_nano',
}

-- The models and budgets at which this script has made room for waiting work.
local freed = {gates = {}, budgets = {}}
local function free_budget(job, calls) freed.budgets[job] = (freed.budgets[job] or 0) + calls end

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

local function charge_team(team, usage)
  add_all(key.totals(team), usage)
  add_all(key.totals(team), cost_of(usage), ':' .. math.floor(now / 86400000))
end

local function charge(work, usage)
  charge_team(home_of((split(work))), usage)
  while work do
    local job = split(work)
    add_all(work, usage)
    add_all(job, usage)
    work = get(job, 'parent')
  end
end

local UNITS = {usd = 'nano', tokens = 'tokens', seconds = 'ms'}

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
  if not cause or cause == 'person' then return nil end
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

local function reserve(jobs, nano, tokens)
  for _, job in ipairs(jobs) do
    add(job, 'reserved_nano', nano)
    add(job, 'reserved_tokens', tokens)
  end
end

-- Each of a work's calls in flight has a slot, from 0. This ends the names of its fields.
local function of_slot(slot) return slot > 0 and '#' .. slot or '' end

local function call_fields(slot)
  local suffix = of_slot(slot)
  return 'call_gate' .. suffix, 'call_nano' .. suffix, 'call_tokens' .. suffix, 'call_at' .. suffix
end

local function begin_call(work, slot, gate, nano, tokens)
  local gate_field, nano_field, tokens_field, at_field = call_fields(slot)
  set(work, gate_field, gate, nano_field, nano, tokens_field, tokens, at_field, now)
  if slot > 0 and slot > num(work, 'call_slots') then set(work, 'call_slots', slot) end
  call('SADD', key.calls(gate), work .. of_slot(slot))
end

-- Ends the work's call in that slot, if it has one, and returns what was reserved for it.
local function end_call(work, slot)
  local gate, nano, tokens, at = unpack(call('HMGET', work, call_fields(slot)))
  if not gate then return nil end
  local jobs = job_and_above((split(work)))
  local reserved = {gate = gate, at = tonumber(at), nano = tonumber(nano), tokens = tonumber(tokens)}
  unset(work, call_fields(slot))
  reserve(jobs, 0 - reserved.nano, 0 - reserved.tokens)
  call('SREM', key.calls(reserved.gate), work .. of_slot(slot))
  freed.gates[reserved.gate] = true
  for _, job in ipairs(jobs) do free_budget(job, 1) end
  return reserved
end

-- Nobody knows what the provider billed for a call that was cut off, so it costs its worst case.
local function charge_lost(work, reserved)
  charge(work, {lost_requests = 1, lost_tokens = reserved.tokens, lost_nano = reserved.nano})
  emit_for(work, 'model_call_lost', {tokens = reserved.tokens, usd = reserved.nano / 1e9})
end
