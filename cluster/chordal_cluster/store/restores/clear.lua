-- One step of a scan that removes all that an earlier try, or a process that only started, has left.
-- Keys: all but backup, store and format.
-- Flags: any-format.
if not is_restoring(arg.id) then return {cursor = '0', found = {}} end
local page = call('SCAN', arg.cursor, 'MATCH', 'chordal:*', 'COUNT', 2000)
local removed = collect(page[2], function(name)
  return name ~= key.backup and name ~= key.store and name ~= key.format and call('UNLINK', name)
end)
return {cursor = page[1], found = {removed[1]}}
