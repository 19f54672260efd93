-- One step of a scan for the scopes that have a budget which was set by hand, each once for each part.
-- Keys: budgets, scopes.
-- Flags: reads.
local page = call('HSCAN', key.budgets(arg.team), arg.cursor, 'MATCH', '[0-9]*', 'COUNT', 2000)
local found = {}
for i = 1, #page[2], 2 do
  found[#found + 1] = get(key.scopes(arg.team), string.match(page[2][i], '^%d+'))
end
return {cursor = page[1], found = found}
