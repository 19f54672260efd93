-- Appends to the journal, with how an effect ended if one did. Returns whether the job is paused.
-- Keys: work, journal, events.
-- Flags: leased.
local function end_effect(ended)
  local record = record_of(job)
  local entry = read_entry(record, ended.number)
  -- One that was done already has only been sent again under its key.
  if entry.state ~= 'running' or entry.work ~= work then return end
  take_off_list(work, 'effects_running', entry.number)
  if num(work, 'kept_effect') == entry.number then unset(work, 'kept_effect') end
  -- That a second try did nothing says nothing of the first.
  local state = ended.state == 'failed' and entry.retried and 'unknown' or ended.state
  set_outcome(record, entry, state, ended.result)
  for _, request in ipairs(state == 'done' and open_requests_about(entry) or {}) do
    give_verdict(request, {verdict = 'withdrawn', reason = 'The earlier call is now known to be done.'})
  end
end

if not is_repeat(work) then
  count_write(work)
  if #arg.entries > 0 then append(work, unpack(arg.entries)) end
  if arg.effect then end_effect(arg.effect) end
  if arg.heard then mark_read(work, arg.heard) end
  if arg.progress then unset(work, 'streak') end
  if arg.event then emit_for(work, arg.event.kind, arg.event) end
end
return is_paused(job) and 'paused' or 'ok'
