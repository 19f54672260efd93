-- Removes some of the copies that were made for a backup. Returns whether any are left.
-- Keys: backup_keys, backup_copy.
return (not backup or backup == 'copying ' .. arg.id) and drop_backup_copies()
