-- The server's tokens.

local function is_live(token) return exists(token) and now < (tonumber(get(token, 'expires_at')) or math.huge) end

-- The token that a credential is, or is a session of, if both are still valid.
local function token_of(team, credential)
  local token = key.token(team, credential.digest)
  if credential.is_session then token = call('GET', key.session(team, credential.digest)) end
  return token and is_live(token) and token or nil
end

local function read_token(token)
  return pick(token, {'name', 'role', 'scope', 'groups', 'context', 'created_at', 'expires_at', 'id'})
end

local function audit_token(team, token, action, by)
  local about = pick(token, {'name', 'role', 'scope', 'groups', 'expires_at'})
  audit(team, {action = action, by = by, scope = about.scope, details = cjson.encode({token = about})})
end

local function remove_token(team, token, action, by)
  audit_token(team, token, action, by)
  unset(key.tokens(team), get(token, 'name'))
  for _, session in ipairs(call('ZRANGE', key.sessions(token), 0, -1)) do call('DEL', session) end
  call('DEL', token, key.unfinished(token), key.sessions(token))
  call('ZREM', key.due(team), 'token ' .. token)
  to_publish[key.on_revoke(team)] = true
end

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
