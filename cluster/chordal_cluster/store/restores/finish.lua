-- Opens Redis to other scripts again. With no `taken_at`, the restore has failed and left nothing.
-- Returns false if another restore has begun.
-- Keys: backup, restored, format, processes, teams, schedules, archiver.
-- Flags: any-format.
if not is_restoring(arg.id) then return tonumber(get(key.restored, 'taken_at')) == arg.taken_at end
call('DEL', key.backup)
if not arg.taken_at then return true end
call('SET', key.format, FORMAT)
set(key.restored, 'taken_at', arg.taken_at, 'at', now)
for _, process in ipairs(call('ZRANGE', key.processes, 0, -1)) do forget(process, {codes = {}}) end
for _, team in ipairs(call('SMEMBERS', key.teams)) do
  call('DEL', key.archiver(team))
  -- A tick since the backup may have had its job.
  for _, field in ipairs(call('HKEYS', key.schedules(team))) do
    if string.match(field, '^tick:') and num(key.schedules(team), field) < now then set(key.schedules(team), field, now) end
  end
  audit(team, {action = 'backup_restored', by = arg.by, details = cjson.encode({reason = arg.reason})})
end
return true
