-- Swaps staged files into the index, or drops files. Returns the sources whose parts were gone.
-- Keys: knowledge, erased, processes.
local head = named('head')       -- hash: the last mark and change number, and totals
local models = named('models')   -- hash: embedding model, or '' -> number of files
local files = named('files')     -- hash: source -> its entry, as JSON
local changes = named('changes') -- sorted set: source, present or dropped -> its last change
local marks = named('marks')     -- sorted set: a recent commit's random mark -> its last change

local function on_parts(command, entry)
  local done = 0
  for number = 0, entry.parts - 1 do
    done = done + call(command, named('part:' .. entry.version .. ':' .. number))
  end
  return done
end

local function count(entry, sign)
  add(head, 'files', sign)
  add(head, 'passages', sign * entry.passages)
  if add(models, entry.model, sign) == 0 then unset(models, entry.model) end
end

local lost, changed, dropped = {}, false, false
for _, change in ipairs(arg.changes) do
  local stored = get(files, change.source)
  local old, new = stored and cjson.decode(stored), change.entry
  local version = old and old.version
  local repeated = new and new.version == version
  local overtaken = change.replaces and change.replaces ~= version
  if not repeated and not overtaken then
    if new and on_parts('EXISTS', new) < new.parts then
      lost[#lost + 1] = change.source
    else
      if old then
        on_parts('UNLINK', old)
        count(old, -1)
        unset(files, change.source)
      end
      if new then
        on_parts('PERSIST', new)
        count(new, 1)
        set(files, change.source, cjson.encode(new))
      end
      call('ZADD', changes, add(head, 'change', 1), change.source)
      changed, dropped = true, dropped or (old and not new)
    end
  end
end

-- A copy's files keep the text of what was dropped, so processes delete those that are behind.
if dropped and (num(head, 'files') > 0 or exists(key.processes)) then
  call('ZADD', key.erased, now, arg.scope_id .. '/knowledge')
end
if num(head, 'files') == 0 then
  call('UNLINK', head, changes, marks)
elseif changed then
  set(head, 'mark', arg.mark)
  call('ZADD', marks, num(head, 'change'), arg.mark)
  call('ZREMRANGEBYRANK', marks, 0, -10001)
end
return lost
