-- All of a team's tokens.
-- Keys: tokens.
-- Flags: reads.
local found = {}
for _, token in pairs(all_of(key.tokens(arg.team))) do found[#found + 1] = read_token(token) end
return found
