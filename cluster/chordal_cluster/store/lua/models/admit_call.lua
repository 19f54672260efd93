-- Lets one model call go, reserving its worst case, or says what it must wait for.
-- Keys: work, gate, turns, line, calls, journal; more through lib/budget, lib/leases,
-- lib/model_queue, lib/states.
local work = leased()
if not work then return 'lost' end
if is_repeat(work) then return {verdict = 'go'} end
local root = root_of(split(work))
if is_paused(root) then return {verdict = 'paused'} end

local gate = key.gate(arg.gate)
if gives_up(gate, arg.has_fallback, arg.patience_ms) then
  call('ZREM', key.turns(arg.gate), work)
  return {verdict = 'down'}
end

local crowded, roomy = false, nil
for _, unit in ipairs({'nano', 'tokens'}) do
  local limit = tonumber(get(root, 'max_' .. unit))
  if limit then
    local left = limit - spent(root)[unit] - arg[unit]
    if left < 0 then
      if get(work, 'reflecting') then return {verdict = 'unaffordable'} end
      free_budget(root, 1)
      call('ZREM', key.turns(arg.gate), work)
      set(root, 'starved_of', unit == 'nano' and 'usd' or 'tokens', 'needed', limit - left)
      return {verdict = 'starved'}
    end
    crowded = crowded or left < num(root, 'reserved_' .. unit)
    roomy = roomy ~= false and left - arg[unit] >= num(root, 'reserved_' .. unit)
  end
end
if crowded then
  call('ZREM', key.turns(arg.gate), work)
  return {verdict = 'crowded'}
end

-- Work that has stood in line goes before work that has not.
local has_stood = get(work, 'place')
local wait = wait_at(arg.gate)
if wait > arg.park_after or not has_stood and call('EXISTS', key.line(arg.gate)) == 1 then
  return {verdict = 'line', ms = wait}
end
if wait > 0 then return {verdict = 'wait', ms = wait} end
if arg.max_concurrent then
  local promised = has_stood and 0 or call('ZCOUNT', key.turns(arg.gate), now, '+inf')
  if call('SCARD', key.calls(arg.gate)) + promised >= arg.max_concurrent then
    return {verdict = 'wait', ms = 25}
  end
end

if has_stood then
  unset(work, 'place')
  call('ZREM', key.line(arg.gate), work)
  call('ZREM', key.turns(arg.gate), work)
  freed.gates[arg.gate] = true
end
if roomy then free_budget(root, 1) end
count_write(work)
if arg.opening then append(work, arg.opening) end
set(work, 'call_gate', arg.gate, 'call_nano', arg.nano, 'call_tokens', arg.tokens, 'call_at', now)
add(root, 'reserved_nano', arg.nano)
add(root, 'reserved_tokens', arg.tokens)
call('SADD', key.calls(arg.gate), work)
-- A caller wakes a little late. Counting from when it was due keeps the average rate.
local function book(field, gap)
  if gap == 0 then return end
  local late = -ahead_at(gate, field)
  set(gate, field, now + gap - (late < math.min(gap / 4, 20) and late or 0))
  call('PEXPIRE', gate, 86400000)
end
book('requests_at', math.max(arg.request_ms or 0, num(gate, 'spacing')))
book('tokens_at', (arg.token_ms or 0) * arg.tokens)
return {verdict = 'go'}
