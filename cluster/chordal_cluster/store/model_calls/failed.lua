-- Ends a call that got no usable reply. After a 429, slows every process that uses the model.
-- Returns whether the model has been failing for longer than the caller's patience.
-- Keys: work, gate, events.
-- Flags: leased.
local gate = key.gate(arg.gate)

if not is_repeat(work) then
  count_write(work)
  local reserved = end_call(work, arg.slot)
  if arg.usage then
    charge(work, reserved, arg.usage)
  elseif arg.lost then
    charge_lost(work, reserved)
  else
    return_tokens(arg.gate, reserved.tokens, arg.token_ms)
  end
  emit_for(work, 'model_call_failed', arg.event)
  call('HSETNX', work, 'trouble_since', now)
  call('HSETNX', root_of(job), 'waited_for:' .. arg.gate, 1)  -- for `retry_models`
  -- A model that answers, though not usably for this one prompt, is not down.
  if not arg.usage then call('HSETNX', gate, 'answered_none_since', now) end
  if not arg.throttled then
    add(work, 'troubles', 1)
  else
    -- Nobody has tried the model for a while, so its earlier 429s say nothing of this one.
    if reserved.at - num(gate, 'quiet_until') > 60000 then unset(gate, 'throttled_since', 'strikes') end
    call('HSETNX', gate, 'throttled_since', now)
    -- Calls that were already in flight at the last 429 belong to the same wave.
    if reserved.at > num(gate, 'struck_at') then
      set(gate, 'struck_at', now, 'spacing', math.min(math.max(num(gate, 'spacing') * 2, 50), 2000))
      add(gate, 'strikes', 1)
    end
    -- With no word from the provider, the last try comes just as the patience runs out.
    local left = math.floor(arg.patience_ms - throttled_for(work, arg.gate))
    local backoff = math.min(500 * 2 ^ math.max(num(gate, 'strikes'), 1), 8000, math.ceil(arg.patience_ms / 4))
    local quiet = arg.retry_ms or (left > 0 and math.min(backoff, left) or math.max(backoff, num(gate, 'spacing')))
    set(gate, 'quiet_until', math.max(num(gate, 'quiet_until'), now + quiet))
  end
  call('PEXPIRE', gate, 86400000)
end

local since = math.max(num(work, 'trouble_since'), tonumber(get(gate, 'answered_none_since')) or now)
local troubles = num(work, 'troubles')
local down = math.max(now - since, arg.throttled and throttled_for(work, arg.gate) or 0) >= arg.patience_ms
if down or arg.exhausted then set(gate, 'down_until', now + 30000) end
if ahead_at(gate, 'down_until') > 0 or arg.throttled then release_impatient(arg.gate) end
-- One call may keep failing while others work, so its own failures are bounded too.
local give_up = down or arg.exhausted or troubles >= arg.most_troubles
-- One item may be to blame for a pack's failures, so the pack is soon split. If the model has answered
-- nothing since the last split, it is more likely down, and smaller packs would only cost more.
local may_be_an_item = not arg.throttled and num(work, 'split_at') < num(gate, 'answered_none_since')
give_up = give_up or may_be_an_item and troubles >= 2 and #members_of(work) > 0
if give_up then unset(work, 'troubles', 'trouble_since') end
return {give_up = give_up or false, troubles = troubles}
