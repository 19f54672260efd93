-- Parks work until a person answers one of its requests, opening those that are not open yet,
-- or until one of its waits is over.
-- Keys: work, request, requests, inbox, request_ids, events.
-- Flags: leased.
local root = root_of(job)
local team, root_id = names_of(root)
local requests = cjson.decode(get(work, 'asked') or '{}')
local resolutions = cjson.decode(get(work, 'resolutions') or '{}')

-- The approval that this request follows has let nothing run.
local function mark_not_run(request, why)
  if get(request, 'verdict') ~= 'approved' or get(request, 'ran') then return end
  set(request, 'verdict', 'not_run', 'reason', why)
  audit_verdict(request, 'not_run', nil, why)
  emit(root, 'request_not_run', {request = get(request, 'id'), subtask = get(work, 'id'), text = why})
end

local answered, record = false, record_of(root)
for _, asked in ipairs(arg.requests) do
  local unknown = asked.unknown and read_entry(record, asked.unknown)
  local is_moot = unknown and unknown.state ~= 'unknown'
  answered = answered or is_moot or resolutions[asked.about] ~= nil
  local earlier = requests[asked.about]
  local withdrawn = earlier and get(earlier, 'closed_at') and not resolutions[asked.about]
  if is_moot and withdrawn then
    resolutions[asked.about] = {verdict = 'withdrawn'}
    set(work, 'resolutions', cjson.encode(resolutions))
  elseif not is_moot and (not earlier or withdrawn) then
    if asked.replaces then mark_not_run(requests[asked.replaces], asked.why) end
    local request = key.request(team, asked.id)
    local expires_at = asked.expires_ms and now + asked.expires_ms
    local for_customer = asked.kind == 'question' and (get(root, 'thread') or charged_for(root))
    requests[asked.about] = request
    set_all(request, {
      id = asked.id, about = asked.about, kind = asked.kind, body = asked.body, work = work,
      job = root_id, subtask = get(work, 'id'), worker = get(work, 'worker'), scope = get(root, 'scope'),
      created_at = now, expires_at = expires_at, earlier = asked.earlier, unknown = asked.unknown,
      entry = asked.entry, call = asked.call, digest = asked.digest,
      tool = asked.tool, shown = asked.shown, group = not for_customer and asked.group or nil,
      for_customer = for_customer and 1 or nil,
    })
    if unknown then
      unknown.requests = unknown.requests or {}
      table.insert(unknown.requests, request)
      write_entry(record, unknown)
    end
    add(root, 'asks', call('SADD', key.requests(root), request))
    if not get(root, 'unlisted') then call('ZADD', key.inbox(team), now, request) end
    call('ZADD', key.request_ids(team), 0, asked.id .. ' ' .. request)
    if expires_at then schedule(root, 'expire', request, expires_at) end
    local event = {request = asked.id, subtask = get(work, 'id'), asks = asked.kind}
    announce(root, emit(root, 'request_opened', event))
  end
end
set(work, 'asked', cjson.encode(requests))
end_lease(work)
if #arg.waits > 0 and not answered then
  if #arg.requests == 0 then emit_for(work, 'subtask_parked', {reason = arg.reason}) end
  return begin_waits(work, arg.waits, #arg.requests > 0)
end
move(work, answered and 'ready' or 'waiting')
