-- Replaces a call's reservation with what it really used, and journals its reply if it has one.
-- Keys: work, gate, journal, events.
-- Flags: leased.
if not is_repeat(work) then
  count_write(work)
  local reserved = end_call(work, arg.slot)
  if arg.entry then
    append(work, arg.entry)
    unset(work, 'streak')
  end
  unset(work, 'troubles', 'trouble_since')
  charge(work, reserved, arg.usage)
  emit_for(work, 'model_call', arg.event)

  local gate = key.gate(reserved.gate)
  return_tokens(reserved.gate, reserved.tokens - arg.usage.input_tokens - arg.usage.output_tokens, arg.token_ms)
  local spacing = num(gate, 'spacing')
  -- The longer ago the last 429, the faster the pace comes back.
  local shorter = spacing * (spacing > 0 and now - num(gate, 'struck_at') > 2000 and 0.5 or 0.85)
  if spacing > 2 then set(gate, 'spacing', shorter) else unset(gate, 'spacing') end
  unset(gate, 'answered_none_since', 'throttled_since', 'strikes', 'down_until')
end
return is_paused(job) and 'paused' or 'ok'
