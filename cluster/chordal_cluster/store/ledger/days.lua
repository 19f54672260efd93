-- The days that a team's ledger has, and the account of a scope.
-- Keys: ledger, accounts.
-- Flags: reads.
return {days = call('SMEMBERS', key.ledger(arg.team, 'days')), account = arg.scope and get(key.accounts(arg.team), arg.scope)}
