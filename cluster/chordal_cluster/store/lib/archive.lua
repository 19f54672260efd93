-- An ended job moves to the object store with its sub-teams' jobs, and leaves a stub in its team's
-- `archived` hash. A script that needs more than that stops. Its caller loads the job back into
-- Redis, and runs it again. So only scripts that cover many jobs have to know of this.
-- A sub-team's job keeps only its `root` field.

-- A stub is the goal in small letters, this mark, the state, a space, and then the other fields in
-- MessagePack. So a search can look through stubs as they are, which is three times as fast.
local GOAL_ENDS = '\255'
-- They are stored by number, so add only at the end. Usage is numbered from 64.
local STUB_FIELDS = {
  'format', 'copy', 'parts', 'has_record', 'is_cut', 'capitals', 'created_at', 'finished_at', 'scope',
  'thread', 'turn', 'round', 'team_version', 'priority', 'forked_from', 'schedule', 'failed_items',
  'error', 'remedy', 'notice_error', 'asks', 'met_budget', 'began_at', 'said', 'has_files', 'changed',
  'speaker',
}

-- A bit for each byte of the text.
local function capitals_of(text)
  local bytes = {}
  for at in string.gmatch(text, '()%u') do
    local place = math.ceil(at / 8)
    for each = #bytes + 1, place do bytes[each] = 0 end
    bytes[place] = bytes[place] + 2 ^ (at % 8)
  end
  return bytes[1] and string.char(unpack(bytes))
end

local function with_capitals(text, capitals)
  return (string.gsub(text, '()(%l)', function(at, letter)
    return bit.band(string.byte(capitals, math.ceil(at / 8)) or 0, 2 ^ (at % 8)) > 0 and string.upper(letter)
  end))
end

local function pack_stub(fields)
  local numbered = {}
  fields.capitals = capitals_of(fields.goal)
  for number, name in ipairs(STUB_FIELDS) do numbered[number] = fields[name] end
  for number, name in ipairs(USAGE) do numbered[63 + number] = fields[name] end
  return string.lower(fields.goal) .. GOAL_ENDS .. fields.state .. ' ' .. cmsgpack.pack(numbered)
end

local function unpack_stub(packed)
  local mark = string.find(packed, GOAL_ENDS, 1, true)
  local state, rest = string.match(packed, '^(%a+) ()', mark + 1)
  local fields = {goal = string.sub(packed, 1, mark - 1), state = state}
  for number, value in pairs(cmsgpack.unpack(string.sub(packed, rest))) do
    fields[STUB_FIELDS[number] or USAGE[number - 63] or number] = value
  end
  if fields.capitals then fields.goal, fields.capitals = with_capitals(fields.goal, fields.capitals), nil end
  return fields
end

local function stub_of(root)
  local team, id = names_of(root)
  local packed = team and get(key.archived(team), id)
  return packed and unpack_stub(packed)
end

-- For fields that a stub has too.
local function fields_of(root, names) return stub_of(root) or pick(root, names) end

local to_load = {}

-- Stops the script if any of these jobs is archived. Call it before the first write.
local function need(jobs)
  for _, job in ipairs(jobs) do
    local root = root_of(job)
    local stub, team, id = stub_of(root), names_of(root)
    if stub then to_load[#to_load + 1] = {team = team, id = id, copy = stub.copy} end
  end
  if #to_load > 0 then error('archived') end
end

local function need_request(team, id)
  local root = get(key.archived_requests(team), id)
  if root then need({key.job(team, root)}) end
end

-- A record of effects leaves Redis with the last job of its family.
local function need_record(team, record)
  local holder = get(key.archived_records(team), record)
  if holder then need({holder}) end
end

local function has_store() return exists(key.store) end

-- The objects of a copy. Part 0 has the job's summary, if its stub has that only in part.
local function part_name(root, copy, number) return id_of(root) .. '.' .. copy .. '.' .. number end

local function trash(team, name) call('ZADD', key.trash(team), 'NX', 0, name) end

local function trash_parts(root, copy, parts)
  for number = 0, tonumber(parts) or 0 do trash((names_of(root)), part_name(root, copy, number)) end
end

-- Of a job that is in Redis: the copy that it was loaded from, or one that is being written.
local function discard_copy(root)
  local copy = pick(key.copy(root), {'name', 'parts'})
  if copy.name then trash_parts(root, copy.name, copy.parts) end
  call('DEL', key.copy(root))
end

local function unlist_for_archive(root)
  local team = names_of(root)
  for _, list in ipairs({key.ended(team), key.loaded(team)}) do call('ZREM', list, root) end
end

-- For a job that is in Redis to stay, or is about to be deleted.
local function forget_copy(root)
  discard_copy(root)
  unlist_for_archive(root)
  call('ZREM', key.expired((names_of(root))), root)
end
