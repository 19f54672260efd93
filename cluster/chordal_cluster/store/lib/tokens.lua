-- The server's tokens.

-- The token that a credential is, or is a session of, if both still exist.
local function token_of(team, credential)
  local token = key.token(team, credential.digest)
  if credential.is_session then token = call('GET', key.session(team, credential.digest)) end
  return token and exists(token) and token or nil
end

local function read_token(token) return pick(token, {'name', 'role', 'scope', 'context', 'created_at', 'id'}) end

local function waits_only_for_answers(job)
  local asks = false
  for _, request in ipairs(get(job, 'state') == 'waiting' and call('SMEMBERS', key.requests(job)) or {}) do
    if not get(request, 'closed_at') then
      if get(request, 'kind') ~= 'question' then return false end
      asks = true
    end
  end
  return asks
end

-- Why a user may not start a job of this size, if it may not. Jobs that wait for a person or are
-- paused have a limit of their own. At that, it names the oldest that only the user holds up.
local function refusal_of_job(team, quota, bytes)
  if not has_room(team, quota, bytes + OVERHEAD.job) then return {refused = 'bytes'} end
  local unfinished, running, stopped = key.unfinished(key.token(team, quota.token)), 0, {}
  for _, job in ipairs(call('SMEMBERS', unfinished)) do
    local state = get(job, 'state') or 'done'
    if SETTLED[state] then
      call('SREM', unfinished, job)
    elseif state == 'waiting' or state == 'paused' then
      stopped[#stopped + 1] = job
    else
      running = running + 1
    end
  end
  if running >= quota.most_running then return {refused = 'running'} end
  if #stopped < quota.most_stopped then return nil end
  local stale
  for _, job in ipairs(stopped) do
    local is_older = not stale or num(job, 'created_at') < num(stale, 'created_at')
    if is_older and waits_only_for_answers(job) then stale = job end
  end
  return {refused = 'stopped', stale = stale and id_of(stale)}
end
