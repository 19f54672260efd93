-- Journals that a call is about to run and, if it is an effect, records it as running. Returns its
-- number. Does nothing if the job is paused, or the record has changed since the call was decided.
-- Keys: work, journal, events.
-- Flags: leased.
if is_repeat(work) then return num(work, 'last_effect') end
if is_paused(job) then return 'refused' end
if select(2, look_up(work, arg.query)) ~= arg.version then return 'changed' end

count_write(work)
local record, entry = record_of(job), nil
for _, number in ipairs(arg.supersedes) do
  local unknown = read_entry(record, number)
  unknown.superseded = true
  write_entry(record, unknown)
  take_off_list(record, unsure_list(unknown.line, unknown.tool), number)
end
if arg.again then
  entry = read_entry(record, arg.again)
  if entry.state == 'unknown' then
    entry.work, entry.attempt, entry.retried = work, num(work, 'attempt'), true
    set_outcome(record, entry, 'running')
  end
elseif arg.entry.listed then
  arg.entry.state = 'running'
  entry = add_entry(work, arg.entry, arg.call)
end
if entry and entry.state == 'running' then put_on_list(work, 'effects_running', entry.number) end

local request = arg.request and cjson.decode(get(work, 'asked'))[arg.request]
if request then
  set(request, 'ran', 1)
  audit_run(home_of(job), request, arg.call)
end
if #arg.entries > 0 then append(work, unpack(arg.entries)) end
if arg.event then emit_for(work, arg.event.kind, arg.event) end
set(work, 'last_effect', entry and entry.number or 0)
return num(work, 'last_effect')
