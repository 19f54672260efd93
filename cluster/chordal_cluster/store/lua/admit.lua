-- Lets one model call go, reserving its worst case, or says what it must wait for.
local work = leased()
if not work then return 'lost' end
if is_repeat(work) then return {verdict = 'go'} end
local root = root_of(split(work))
if is_paused(root) then return {verdict = 'paused'} end

local gate = key.gate(arg.gate)
local pace = pick(gate, {'requests_at', 'tokens_at', 'quiet_until', 'spacing', 'down_until'})
local function ahead(field) return (tonumber(pace[field]) or 0) - now end
if arg.has_fallback and ahead('down_until') > 0 or ahead('quiet_until') > (arg.patience_ms or math.huge) then
  return {verdict = 'down'}
end

local crowded = false
for _, unit in ipairs({'nano', 'tokens'}) do
  local limit = tonumber(get(root, 'max_' .. unit))
  if limit then
    local left = limit - spent(root)[unit] - arg[unit]
    if left < 0 then
      if get(work, 'reflecting') then return {verdict = 'unaffordable'} end
      set(root, 'starved_of', unit == 'nano' and 'usd' or 'tokens', 'needed', limit - left)
      return {verdict = 'starved'}
    end
    crowded = crowded or left < num(root, 'reserved_' .. unit)
  end
end
if crowded then return {verdict = 'crowded'} end

local in_flight = call('SCARD', key.calls(arg.gate))
local request_gap = math.max(arg.request_ms or 0, tonumber(pace.spacing) or 0)
local token_gap = (arg.token_ms or 0) * arg.tokens
-- Calls in flight will hand back the tokens that they do not use, so look again soon.
local for_tokens = in_flight > 0 and math.min(ahead('tokens_at'), 250) or ahead('tokens_at')
local wait = math.max(ahead('requests_at'), ahead('quiet_until'), for_tokens)
if wait > arg.park_after then
  -- Parked calls come back one by one, at the pace at which they can go.
  local back = math.max(now + wait, num(gate, 'back_at') + math.max(request_gap, 2))
  set(gate, 'back_at', back)
  return {verdict = 'park', ms = back - now}
end
if wait > 0 then return {verdict = 'wait', ms = wait} end
if in_flight >= (arg.max_concurrent or math.huge) then return {verdict = 'wait', ms = 25} end

count_write(work)
if arg.opening then call('RPUSH', journal_of(work), arg.opening) end
set(work, 'call_gate', arg.gate, 'call_nano', arg.nano, 'call_tokens', arg.tokens, 'call_at', now)
add(root, 'reserved_nano', arg.nano)
add(root, 'reserved_tokens', arg.tokens)
call('SADD', key.calls(arg.gate), work)
-- A caller wakes a little late. Counting from when it was due keeps the average rate.
local function book(field, gap)
  if gap == 0 then return end
  local late = -ahead(field)
  set(gate, field, now + gap - (late < math.min(gap / 4, 20) and late or 0))
  call('PEXPIRE', gate, 86400000)
end
book('requests_at', request_gap)
book('tokens_at', token_gap)
return {verdict = 'go'}
