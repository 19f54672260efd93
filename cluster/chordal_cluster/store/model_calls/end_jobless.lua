-- Replaces the reservation of a call that belongs to no job with what it used.
-- Keys: jobless_call.
if end_jobless_call(key.jobless_call(arg.team, arg.id), arg.usage) then return_tokens(arg.gate, arg.unused, arg.token_ms) end
