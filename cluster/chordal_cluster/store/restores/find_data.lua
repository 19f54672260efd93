-- One step of a scan for what a team may have stored before its first job: tokens, and an index.
-- Keys: tokens, knowledge.
-- Flags: reads, any-format.
local page = call('SCAN', arg.cursor, 'MATCH', 'chordal:*', 'COUNT', 5000)
local found = collect(page[2], function(name)
  return (string.match(name, '^chordal:[^:]*:tokens$') or string.match(name, '^chordal:[^:]*:knowledge:head')) and 1
end)
return {cursor = page[1], found = found}
