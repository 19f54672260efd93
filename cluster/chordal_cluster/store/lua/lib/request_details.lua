-- A request with all that the person who decides it should see.

local MOST_MESSAGES = 20

-- Oldest first. A turn that was sent earlier counts too, if the team had not read it yet.
local function messages_since(root, opened)
  local said, thread = {}, history_of(root)
  local turns = call('ZRANGE', thread, '+inf', num(root, 'turn'), 'BYSCORE', 'REV', 'LIMIT', 0, MOST_MESSAGES)
  local function note(at, text) said[#said + 1] = {at = tonumber(at), place = #said, text = text} end
  for i = #turns, 1, -1 do
    local turn = pick(turns[i], {'goal', 'created_at', 'began_at', 'said'})
    if turns[i] ~= root and turn.goal and (tonumber(turn.began_at) or math.huge) >= opened then
      note(turn.created_at, turn.goal)
    end
    for _, each in ipairs(cjson.decode(turn.said or '[]')) do
      if each.at >= opened then note(each.at, each.text) end
    end
  end
  table.sort(said, function(one, other) return one.at < other.at or one.at == other.at and one.place < other.place end)
  local texts = {}
  for i = math.max(#said - MOST_MESSAGES, 0) + 1, #said do texts[#texts + 1] = said[i].text end
  return texts
end

local function read_request(request)
  local found = pick(request, {
    'id', 'job', 'subtask', 'body', 'created_at', 'expires_at', 'closed_at', 'verdict', 'by',
    'worker', 'scope', 'reason', 'corrections', 'earlier', 'work',
  })
  local root, numbers = root_of(split(found.work)), numbers_in(found.earlier)
  found.earlier, found.work = {}, nil
  for i, number in ipairs(numbers) do
    found.earlier[i] = describe_entry(record_of(root), read_entry(record_of(root), number))
  end
  if not found.closed_at and history_of(root) then
    found.later_messages = messages_since(root, tonumber(found.created_at))
  end
  return found
end
