-- Every registered process, and every open lane.
-- Keys: processes, process, lanes.
-- Flags: reads.
local cards = collect(call('ZRANGE', key.processes, 0, -1), function(id) return get(key.process(id), 'card') end)
return {cards = cards, lanes = all_of(key.lanes)}
