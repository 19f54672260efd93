-- One step of a scan of a part of the ledger. Finds its names and rows in turn, as lines of one text.
-- Keys: ledger.
-- Flags: reads.
local page = call('HSCAN', key.ledger(arg.team, arg.part), arg.cursor, 'MATCH', arg.match, 'COUNT', 5000)
return {cursor = page[1], found = {#page[2] > 0 and table.concat(page[2], '\n') or nil}}
