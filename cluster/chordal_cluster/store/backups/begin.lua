-- Starts a backup, of Redis as it is now. See lib/prelude. Returns 'busy' during another, and
-- 'again' while the copies of one that was cut off are being removed.
-- Keys: backup, backup_keys, teams.
if backup and backup ~= 'reading ' .. arg.id then return 'busy' end
if not backup and drop_backup_copies() then return 'again' end
call('SET', key.backup, 'reading ' .. arg.id, 'PX', arg.ms)
return {taken_at = now, keys = key.backup_keys}
