-- Messages from a person to work that is under way. They wait in the work's own hash, as
-- 'told:<number>', until they are in its journal.

local function unread(work)
  local counts, texts = pick(work, {'told', 'heard'}), {}
  for number = (counts.heard or 0) + 1, tonumber(counts.told) or 0 do
    texts[#texts + 1] = get(work, 'told:' .. number)
  end
  return texts
end

local function leave_message(work, text) set(work, 'told:' .. add(work, 'told', 1), text) end

local function mark_read(work, count)
  for _ = 1, count do unset(work, 'told:' .. add(work, 'heard', 1)) end
end

local function pass_to_supervisor(work)
  local texts = unread(work)
  for _, text in ipairs(texts) do
    local about = 'About subtask "' .. get(work, 'id') .. '", which did not get this: '
    leave_message(key.work((split(work)), 0), about .. text)
  end
  mark_read(work, #texts)
end
