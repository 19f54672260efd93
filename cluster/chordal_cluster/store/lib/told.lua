-- Messages from a person to work that is under way. They wait in the work's own hash, as
-- 'told:<number>', until they are in its journal. 'sent:<number>' is the id of a message's event,
-- and the job's `messages` say what has become of the latest.

local MOST_TRACKED = 100

local function messages_of(job) return cjson.decode(get(job, 'messages') or '[]') end

local function track_told(job, message)
  local tracked = messages_of(job)
  table.insert(tracked, message)
  if #tracked > MOST_TRACKED then table.remove(tracked, 1) end
  set(job, 'messages', cjson.encode(tracked))
end

local function unread(work)
  local counts, texts = pick(work, {'told', 'heard'}), {}
  for number = (counts.heard or 0) + 1, tonumber(counts.told) or 0 do
    texts[#texts + 1] = get(work, 'told:' .. number)
  end
  return texts
end

local function leave_message(work, text, event)
  local number = add(work, 'told', 1)
  set_all(work, {['told:' .. number] = text, ['sent:' .. number] = event})
end

-- Takes the oldest message off the work, notes `outcome` of it, and returns the id of its event.
local function take_message(work, outcome)
  local job, number = split(work), add(work, 'heard', 1)
  local event = get(work, 'sent:' .. number)
  unset(work, 'told:' .. number, 'sent:' .. number)
  local tracked = event and messages_of(job) or {}
  for _, each in ipairs(tracked) do
    if each.event == event then
      each[outcome] = now
      set(job, 'messages', cjson.encode(tracked))
    end
  end
  return event
end

local function mark_read(work, count)
  for _ = 1, count do take_message(work, 'read_at') end
end

local function pass_to_supervisor(work)
  for _, text in ipairs(unread(work)) do
    local about = 'About subtask "' .. get(work, 'id') .. '", which did not get this: '
    leave_message(key.work((split(work)), 0), about .. text, take_message(work, 'was_passed_on'))
  end
end
