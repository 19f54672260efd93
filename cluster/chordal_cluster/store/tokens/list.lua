-- A team's tokens that have not expired.
-- Keys: tokens.
-- Flags: reads.
return collect(call('HVALS', key.tokens(arg.team)), function(token) return is_live(token) and read_token(token) end)
