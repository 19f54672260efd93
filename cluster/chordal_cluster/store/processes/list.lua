-- Every registered process, and every open lane.
-- Keys: processes, process, lanes.
-- Flags: reads.
local cards = {}
for _, process in ipairs(call('ZRANGE', key.processes, 0, -1)) do
  cards[#cards + 1] = get(key.process(process), 'card')
end
return {cards = cards, lanes = all_of(key.lanes)}
