-- One step of a scan that removes a scope's part of the named indexes, and of any other that the
-- team's sub-teams have had. Finds the number of files removed.
-- Keys: knowledge.
local page, files = call('SCAN', arg.cursor, 'MATCH', 'chordal:*:knowledge:*', 'COUNT', 2000), 0
for _, name in ipairs(page[2]) do
  local team, part, scope = string.match(name, '^chordal:([^:]*):knowledge:(.-)::(.*)$')
  if scope == arg.scope and (arg.indexes[team] or string.match(team, '^(.*)/') == arg.team) then
    if part == 'head' then files = files + num(name, 'files') end
    call('UNLINK', name)
  end
end
return {cursor = page[1], found = {files}}
