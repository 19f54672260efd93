-- A request with all that the person who decides it should see.

local MOST_MESSAGES = 20

-- Whether a turn has words of the user's that this stub of it lacks.
local function said_more_than(stub) return stub.said or stub.is_cut and #stub.goal > 490 end

-- What the user has said since a turn's own message, oldest first: before the request opened, and
-- after. A message that the team had not read by then counts as after.
local function messages_since(root, opened)
  local said, thread = {}, history_of(root)
  local turns = call('ZRANGE', thread, '+inf', num(root, 'turn'), 'BYSCORE', 'REV', 'LIMIT', 0, MOST_MESSAGES)
  local function note(text, at, read_at)
    said[#said + 1] = {text = text, at = at, place = #said, is_later = read_at >= opened}
  end
  need(collect(turns, function(turn) return said_more_than(stub_of(turn) or {}) and turn end))
  for i = #turns, 1, -1 do
    local turn = fields_of(turns[i], {'goal', 'turn', 'created_at', 'began_at', 'said', 'speaker', 'scope'})
    if turn.goal and not (turn.speaker and turn.scope) and tonumber(turn.turn) > num(root, 'turn') then
      note(turn.goal, tonumber(turn.created_at), tonumber(turn.began_at) or math.huge)
    end
    for _, each in ipairs(cjson.decode(turn.said or '[]')) do note(each.text, each.at, each.at) end
  end
  table.sort(said, function(one, other) return one.at < other.at or one.at == other.at and one.place < other.place end)
  local before, after = {}, {}
  for i = math.max(#said - MOST_MESSAGES, 0) + 1, #said do table.insert(said[i].is_later and after or before, said[i].text) end
  return before, after
end

local function read_request(request)
  local found = pick(request, {
    'id', 'job', 'subtask', 'kind', 'body', 'created_at', 'expires_at', 'closed_at', 'verdict', 'by',
    'worker', 'scope', 'reason', 'corrections', 'earlier', 'work', 'group', 'for_customer', 'unknown',
  })
  local root = root_of(split(found.work))
  local function described(number) return describe_entry(record_of(root), read_entry(record_of(root), number)) end
  found.earlier, found.work = collect(numbers_in(found.earlier), described), nil
  found.is_restored = not found.closed_at and restored_from(root, true) or nil
  if not found.closed_at and history_of(root) then
    found.earlier_messages, found.later_messages = messages_since(root, tonumber(found.created_at))
  end
  return found
end
