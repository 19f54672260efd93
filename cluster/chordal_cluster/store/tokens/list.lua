-- All of a team's tokens.
-- Keys: tokens.
-- Flags: reads.
return collect(call('HVALS', key.tokens(arg.team)), read_token)
