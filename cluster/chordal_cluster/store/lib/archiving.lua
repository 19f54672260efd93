-- What of a job goes to the object store, and how it then leaves Redis.

-- A stub has this much of the goal, which is all that a search looks at.
local GOAL_BYTES, STUB_TEXT_BYTES = 500, 300

local function first_bytes(text, most)
  if not text or #text <= most then return text end
  return (string.gsub(string.sub(text, 1, math.max(most, 0)), '[\192-\255][\128-\191]*$', ''))
end

-- The other jobs of its family may be archived too, and have left it their record of effects. One
-- that they share is so small while it has no entry that it stays.
local function takes_record(root)
  local record = pick(record_of(root), {'members', 'archived', 'count', 'of_thread'})
  local is_shared = record.members ~= '1' or record.of_thread ~= nil
  return record.members - (record.archived or 0) == 1 and (record.count ~= nil or not is_shared), is_shared
end

-- In an order that does not change.
local function keys_of(root)
  local keys = {key.family(root), key.requests(root), key.blocked(root), key.blobs(root), key.received(root), key.waiters(root)}
  local jobs, requests = tree(root), call('SMEMBERS', key.requests(root))
  table.sort(jobs)
  table.sort(requests)
  for _, request in ipairs(requests) do keys[#keys + 1] = request end
  for _, job in ipairs(jobs) do
    for _, name in ipairs({job, key.events(job), key.workers(job)}) do keys[#keys + 1] = name end
    each_work(job, function(work) keys[#keys + 1], keys[#keys + 2] = work, key.journal(work) end)
  end
  if takes_record(root) then keys[#keys + 1] = record_of(root) end
  return keys
end

-- Whatever can be done to an ended job changes a field of it, or adds an event.
local function version_of(root)
  local names = collect(call('HKEYS', root), function(name) return name ~= 'submission' and name ~= 'answer' and name end)
  table.sort(names)
  local parts = {table.concat(names, ' ')}
  for first = 1, #names, 1000 do
    parts[#parts + 1] = table.concat(call('HMGET', root, unpack(names, first, math.min(first + 999, #names))), '\n')
  end
  parts[#parts + 1] = #call('XRANGE', key.events(root), num(root, 'finished_at'), '+')
  parts[#parts + 1] = takes_record(root) and num(record_of(root), 'changes') or 'no record'
  return redis.sha1hex(table.concat(parts, '\n'))
end

local function files_of_turn(turn)
  local about = pick(turn, {'started', 'setting', 'has_changes', 'merge_changes', 'began_at', 'finished_at'})
  about.changed = (about.has_changes or about.merge_changes) and 1
  about.has_files = about.started and about.setting and (about.changed or cjson.decode(about.setting).workspace) and 1 or nil
  return about
end

-- Also returns the whole of what it had to cut, as JSON.
local function new_stub(root)
  local stub = pick(root, STUB_FIELDS, pick(root, {'goal', 'state', unpack(USAGE)}))
  local files = stub.thread and files_of_turn(root) or {}
  stub.has_files, stub.changed, stub.said = files.has_files, files.changed, stub.said and 1
  stub.priority = stub.priority ~= 'normal' and stub.priority or nil
  stub.notice_error = get(root, 'dead_notice') and first_bytes(stub.notice_error, STUB_TEXT_BYTES)
  local whole, room = {goal = stub.goal, error = stub.error, remedy = stub.remedy}, STUB_TEXT_BYTES - #stub.goal
  if #stub.goal <= GOAL_BYTES and #(stub.error or '') + #(stub.remedy or '') <= math.max(room, 0) then return stub end
  stub.goal, stub.error, stub.remedy, stub.is_cut = first_bytes(stub.goal, GOAL_BYTES), first_bytes(stub.error, room), nil, 1
  return stub, cjson.encode(whole)
end

-- Its copy is safely stored, and is as the job is now.
local function unload(root)
  local team, id = names_of(root)
  local stub, copy = new_stub(root), pick(key.copy(root), {'name', 'parts'})
  local jobs, keys, record = tree(root), keys_of(root), record_of(root)
  local has_record, is_shared = takes_record(root)
  stub.format, stub.copy, stub.parts, stub.has_record = FORMAT, copy.name, tonumber(copy.parts), has_record and 1 or nil
  if not has_record then
    add(record, 'archived', 1)
  elseif is_shared then
    set(key.archived_records(team), record, root)
  end
  for _, request in ipairs(call('SMEMBERS', key.requests(root))) do
    local request_id = string.match(request, '[^:]*$')
    call('ZREM', key.request_ids(team), request_id .. ' ' .. request)
    set(key.archived_requests(team), request_id, id)
  end
  for _, job in ipairs(jobs) do leave_queues(job) end
  for first = 1, #keys, 1000 do call('UNLINK', unpack(keys, first, math.min(first + 999, #keys))) end
  for i = 2, #jobs do set(jobs[i], 'root', root) end
  call('DEL', key.copy(root))
  call('ZREM', key.ids(team), id .. ' ' .. root)
  unlist_for_archive(root)
  set(key.archived(team), id, pack_stub(stub))
end
