-- Who decided and changed what, kept for good. An entry is in the team's `audit` stream. All of it
-- that may tell of a customer is apart, in its account's `audit_texts` hash, which `erase` removes:
--   <id>   its details, as JSON      <id>:by   who, if that is the customer      <id>:call   when and what then ran
-- The account's `audit_ids` has the ids of its entries, in order, and that of 'team' has all.

local function is_of_scope(team, name, scope)
  local token = get(key.tokens(team), name)
  return name == scope or token and get(token, 'scope') == scope
end

-- `entry` has `action`, and may have `by`, `scope`, `job`, `request`, `worker`, `tool`, `budget` and `details`.
-- Returns its id.
local function audit(team, entry)
  local account, details, by = account_of(team, entry.scope), entry.details, entry.by
  local is_private = by and entry.scope and (entry.by_customer or is_of_scope(team, by, entry.scope))
  local public = {
    at = now, action = entry.action, by = not is_private and by or nil, account = account,
    job = entry.job, request = entry.request, worker = entry.worker, tool = entry.tool, budget = entry.budget,
  }
  local id = call('XADD', key.audit(team), '*', 'entry', cjson.encode(public))
  set_all(key.audit_texts(team, account), {[id] = details, [id .. ':by'] = is_private and by or nil})
  call('RPUSH', key.audit_ids(team, 'team'), id)
  if entry.scope then call('RPUSH', key.audit_ids(team, account), id) end
  return id
end

-- A question's words are a conversation, which ends with its job. An eval's verdicts are its own
-- script's, unless its effects really run.
local function audit_verdict(request, verdict, by, reason)
  local asked = pick(request, {'id', 'job', 'kind', 'scope', 'work', 'worker', 'tool', 'shown', 'corrections'})
  local root = root_of(split(asked.work))
  if get(root, 'unlisted') and not (cjson.decode(get(root, 'setting')).eval or {}).live then return end
  local is_question = asked.kind == 'question'
  -- As text, since Lua would round their numbers.
  local details = cjson.encode({shown = asked.shown, corrections = asked.corrections, reason = reason})
  set(request, 'audited', audit(home_of(root), {
    action = verdict, by = by, scope = asked.scope, job = asked.job, request = asked.id, tool = asked.tool,
    worker = asked.worker,
    details = not is_question and details or nil, by_customer = is_question,
  }))
end

-- The call that an approval let run. Its validators and defaults may have changed its arguments.
local function audit_run(team, request, content)
  local asked = pick(request, {'audited', 'scope'})
  if not asked.audited then return end
  call('HSETNX', key.audit_texts(team, account_of(team, asked.scope)), asked.audited .. ':call', now .. ' ' .. (content or '{}'))
end
