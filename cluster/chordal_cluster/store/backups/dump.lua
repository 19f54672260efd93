-- Some of the keys named, as they were when the backup began, in the first raw reply. Returns how
-- many are `done`, and the `facts` in them that say which objects they need.
-- It first reads keys that have not changed, and copies any that is too large for one row. Later it
-- reads the `copies`.
-- Keys: backup, backup_keys, backup_copy, format, store, lanes, job, archived, blob, blob_users,
-- blob_counts, blob_names, totals, and those named.
if not string.find(backup or '', arg.id, 1, true) then return nil end
local dump, facts, done, cursor = new_dump(), {}, 0, arg.cursor

-- These tell of this Redis's own processes and objects.
local function is_left_out(name)
  return name == key.format or name == key.store or name == key.lanes or string.sub(name, 1, #key.backup) == key.backup
    or string.match(name, '^chordal:[^:]*:job:[^:]*:copy$')
end

local function note(name, values)
  local team, blob = string.match(name, '^chordal:([^:]*):?.-([^:]*)$')
  local kinds = {
    [key.blob_users(team)] = 'changes', [key.blob_counts(team)] = 'counts', [key.blob_names(team)] = 'names',
    [key.blob(team, blob)] = 'in_redis', [key.archived(team)] = 'parts', [key.totals(team)] = 'totals',
  }
  local kind, found = kinds[name], {}
  if kind == 'in_redis' then found[blob] = '' end
  for i = 1, kind and kind ~= 'in_redis' and #values or 0, 2 do
    local stub = kind == 'parts' and unpack_stub(values[i + 1])
    if not stub then found[values[i]] = values[i + 1] end
    for number = stub and stub.is_cut and 0 or 1, stub and stub.parts or 0 do
      found[part_name(key.job(team, values[i]), stub.copy, number)] = ''
    end
  end
  facts[#facts + 1] = next(found) and {team, kind, found} or nil
end

while done < #arg.names and dump.bytes <= PART_BYTES do
  local name, values, _ = arg.names[done + 1], nil, nil
  if is_left_out(name) then
    cursor = nil
  elseif arg.copies then
    cursor, _, values = dump_row(dump, key.backup_copy(name), name, cursor)
  elseif call('SISMEMBER', key.backup_keys, name) == 0 then
    cursor, _, values = dump_row(dump, name, name)
    if cursor then
      cursor, values, dump.bytes = nil, nil, dump.bytes - #table.remove(dump.rows)
      redis.call('COPY', name, key.backup_copy(name), 'REPLACE')
      call('SADD', key.backup_keys, name)
    end
  end
  if values then note(name, values) end
  if not cursor then done = done + 1 end
end
raw[1] = table.concat(dump.rows)
return {done = done, cursor = cursor, facts = facts}
