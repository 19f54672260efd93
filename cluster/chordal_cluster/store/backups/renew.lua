-- Renews a backup's lease, or with no `ms` ends it. Once it `has_read` Redis, keys are no longer
-- copied for it, and it only keeps the trash from being emptied. Returns false if it has lapsed.
-- Keys: backup.
local stage = string.match(backup or '', '^(%S+) ' .. arg.id .. '$')
if not stage then return false end
if arg.ms then call('SET', key.backup, (arg.has_read and 'copying' or stage) .. ' ' .. arg.id, 'PX', arg.ms) else call('DEL', key.backup) end
return true
