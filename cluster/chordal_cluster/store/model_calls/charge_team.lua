-- Adds a call that belongs to no job to its team's totals.
-- Keys: totals, gate.
charge_team(arg.team, arg.usage)
return_tokens(arg.gate, arg.unused, arg.token_ms)
