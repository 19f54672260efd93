-- One step of a scan for the archived jobs, or requests, whose id starts with a prefix.
-- Keys: archived, archived_requests.
-- Flags: reads.
local archived = arg.requests and key.archived_requests(arg.team) or key.archived(arg.team)
local page, found = call('HSCAN', archived, arg.cursor, 'MATCH', arg.prefix .. '*', 'COUNT', 10000), {}
for i = 1, math.min(#page[2], 10), 2 do found[#found + 1] = page[2][i] end
return {cursor = page[1], found = found}
