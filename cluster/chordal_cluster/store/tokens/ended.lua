-- The digests of those credentials that are no longer valid, and the channel that tells of more.
-- Keys: on_revoke.
-- Flags: reads.
local ended = collect(arg.credentials, function(each) return not token_of(arg.team, each) and each.digest end)
return {ended = ended, channel = key.on_revoke(arg.team)}
