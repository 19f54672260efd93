-- One step of a scan that removes a scope's part of the named indexes, and of any other that the
-- team's sub-teams have had. Returns the next cursor, and the number of files removed.
-- Keys: knowledge.
local page, files = call('SCAN', arg.cursor, 'MATCH', 'chordal:*:knowledge:*', 'COUNT', 2000), 0
local function drop_head(head)
  files = files + num(head, 'files')
  call('UNLINK', head)
end

for _, name in ipairs(page[2]) do
  local team, part, scope = string.match(name, '^chordal:([^:]*):knowledge:(.-)::(.*)$')
  if scope == arg.scope and (arg.indexes[team] or string.match(team, '^(.*)/') == arg.team) then
    if part ~= 'head' then call('UNLINK', name) elseif not arg.indexes[team] then drop_head(name) end
  end
end
-- Heads go last: they say whose an index is, which an erase that is run again must know.
for team in pairs(page[1] == '0' and arg.indexes or {}) do
  drop_head(key.knowledge(team, arg.scope, 'head'))
end
return {cursor = page[1], removed = files}
