-- Requests to a person.

local function if_open(request) return get(request, 'work') and not get(request, 'closed_at') and request end
local function open_requests_about(entry) return collect(entry.requests or {}, if_open) end

local function close_request(request, verdict)
  local job = split(get(request, 'work'))
  set(request, 'closed_at', now)
  if verdict then set(request, 'verdict', verdict) end
  call('ZREM', key.inbox(home_of(job)), request)
  unschedule(job, 'expire', request)
end

-- The work remembers them, so that if its attempt is resumed, what was decided still holds.
local function withdraw_requests(work)
  for _, request in pairs(cjson.decode(get(work, 'asked') or '{}')) do
    if if_open(request) then close_request(request) end
  end
end

-- For the end of an attempt, or of planning or merging.
local function forget_requests(work)
  withdraw_requests(work)
  unset(work, 'asked', 'resolutions')
end

local REFUSALS = {rejected = true, expired = true, withdrawn = true}

-- So that the same call, subtask or plan needs a person from then on.
local function record_refusal(request, text)
  local asked = pick(request, {'kind', 'verdict', 'work', 'entry', 'call', 'closed_at', 'unknown'})
  -- It asks whether this very call was made, after the backup that its job is restored from.
  local is_since_backup = asked.kind == 'escalation' and not asked.unknown
  local is_refused = (asked.kind == 'approval' or is_since_backup) and REFUSALS[asked.verdict]
  -- A call that was held because another may have happened, which a person now says that it did.
  local is_needless = asked.kind == 'escalation' and asked.verdict == 'answered'
  if not (asked.entry and (is_refused or is_needless)) then return end
  local entry = cjson.decode(asked.entry)
  if is_needless and is_since_backup then
    entry.state, entry.at = 'running', tonumber(asked.closed_at)
    entry = add_entry(asked.work, entry, asked.call)
    return set_outcome(record_of((split(asked.work))), entry, 'done', cjson.encode({text = text}))
  end
  entry.state, entry.at, entry.withdrawn = 'rejected', tonumber(asked.closed_at), asked.verdict == 'withdrawn'
  entry.listed = entry.listed and not is_needless
  add_entry(asked.work, entry, asked.call)
end

local function give_verdict(request, resolution)
  local asked = pick(request, {'id', 'work', 'about'})
  local work = asked.work
  close_request(request, resolution.verdict)
  local reason = resolution.reason or resolution.verdict ~= 'answered' and resolution.text or ''
  set_all(request, {by = resolution.by, reason = reason ~= '' and reason or nil})
  audit_verdict(request, resolution.verdict, resolution.by, resolution.reason or resolution.text)
  local resolutions = cjson.decode(get(work, 'resolutions') or '{}')
  resolutions[asked.about], resolution.backup = resolution, restored_from(root_of(split(work)), true)
  set(work, 'resolutions', cjson.encode(resolutions))
  local corrections = get(request, 'corrections')
  emit(root_of(split(work)), 'request_' .. resolution.verdict, {
    request = asked.id, subtask = get(work, 'id'), by = resolution.by, as_staff = resolution.as_staff,
    text = corrections and 'Corrected to ' .. corrections or resolution.reason or resolution.text,
  })
  if get(work, 'state') == 'waiting' then move(work, 'ready') end
end

-- The effect of unknown outcome that an escalation asks about, and its record.
local function unknown_of(request)
  local asked = pick(request, {'work', 'unknown'})
  local record = asked.unknown and record_of((split(asked.work)))
  return record and read_entry(record, asked.unknown), record
end

local function settle_unknown(request, resolution)
  local entry, record = unknown_of(request)
  if not entry or entry.state ~= 'unknown' then return end
  if resolution.verdict == 'answered' then
    set_outcome(record, entry, 'done', cjson.encode({text = resolution.text}))
  elseif resolution.verdict == 'rejected' then
    set_outcome(record, entry, 'failed')
  end
end

-- What a person finds out about an effect holds for all who ask. Leave to run a call again holds
-- only for the same call of the same line, which then runs once between them.
local function resolve(request, resolution)
  give_verdict(request, resolution)
  record_refusal(request, resolution.text)
  settle_unknown(request, resolution)
  local function subject_of(each) return get(get(each, 'work'), 'key') .. (get(each, 'digest') or '') end
  for _, other in ipairs(open_requests_about(unknown_of(request) or {})) do
    if resolution.verdict ~= 'approved' or subject_of(other) == subject_of(request) then
      give_verdict(other, resolution)
      record_refusal(other)
    end
  end
end

-- Whoever comes first ends an open request that is past its time: no reconciler need be running.
local function expire(request)
  local past = now >= (tonumber(get(request, 'expires_at')) or math.huge)
  if past then resolve(request, {verdict = 'expired'}) end
  return past
end
