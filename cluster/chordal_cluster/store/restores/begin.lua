-- Keeps all other scripts from this Redis, for a restore. Returns why it cannot, if it cannot.
-- Keys: backup, processes, teams.
-- Flags: any-format.
local is_unfinished = string.sub(backup or '', 1, 9) == 'restoring'
if not is_unfinished and (arg.has_data or backup or exists(key.teams)) then return 'not empty' end
if not is_unfinished and call('ZCOUNT', key.processes, now, '+inf') > 0 then return 'running' end
call('SET', key.backup, 'restoring ' .. arg.id .. ' 0')
