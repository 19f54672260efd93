-- Writes a part of a backup, given as the further argument. Returns false if another restore has begun.
-- Keys: backup, and those in the part.
-- Flags: any-format, needs-room.
local written = is_restoring(arg.id)
if written == arg.part - 1 then
  write_rows(ARGV[2])
  call('SET', key.backup, 'restoring ' .. arg.id .. ' ' .. arg.part)
end
return written ~= nil
