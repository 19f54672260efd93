-- One step of a scan of a team's open requests, oldest first. It reads the first `most` that match
-- or, with `tally`, counts all that do. A cursor is '<when made>-<id>'.
-- Keys: inbox, request.
-- Flags: reads, shared.
local LOOKED_AT, inbox, wanted = 2000, key.inbox(arg.team), arg.filter
local groups = {}
for _, group in ipairs(wanted.approver_of or {}) do groups[group] = true end

local first = 0
if arg.cursor then
  local score, id = string.match(arg.cursor, '^(%d+)%-(.*)$')
  local ties = call('ZRANGE', inbox, score, score, 'BYSCORE')
  first = call('ZCOUNT', inbox, '-inf', '(' .. score) + #collect(ties, function(each) return each <= key.request(arg.team, id) end)
end

local function is_found(request, scope, action)
  local about = pick(request, {'shown', 'id', 'subtask'})
  local said = about.shown or cjson.decode(get(request, 'body')).text
  local text = table.concat({said, scope or '', action, about.subtask}, ' ')
  return has_words(wanted.search, string.lower(text), nil, about.id)
end

local found, counts, listed = {}, {}, call('ZRANGE', inbox, first, first + LOOKED_AT - 1, 'WITHSCORES')
local function add_found(request) found[#found + 1] = read_request(request) end
local function cursor_at(i) return listed[i + 1] .. '-' .. string.match(listed[i], '[^:]*$') end

for i = 1, #listed, 2 do
  local request = listed[i]
  local work, expires_at, kind, scope, root, worker, group, for_customer, tool = unpack(call('HMGET', request,
    'work', 'expires_at', 'kind', 'scope', 'job', 'worker', 'group', 'for_customer', 'tool'))
  local action = tool or worker
  if not work then
    call('ZREM', inbox, request)
  elseif expires_at and now >= tonumber(expires_at) then
    if if_open(request) then guarded((split(work)), expire, request) end
  elseif (wanted.scope or scope) == scope and (wanted.job or root) == root and (wanted.worker or worker) == worker
    and (wanted.group or group) == group and (wanted.kind or kind) == kind and (wanted.action or action) == action
    and not (wanted.approver_of and (for_customer or group and not groups[group]))
    and not (wanted.search and not is_found(request, scope, action))
  then
    if arg.tally then
      counts[kind .. ' ' .. action] = (counts[kind .. ' ' .. action] or 0) + 1
    elseif #found == arg.most then
      return {found = found, cursor = i > 1 and cursor_at(i - 2) or arg.cursor, has_more = true}
    else
      guarded((split(work)), add_found, request)
    end
  end
end
return {found = found, counts = counts, cursor = #listed == 2 * LOOKED_AT and cursor_at(#listed - 1) or nil}
