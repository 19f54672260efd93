-- The digests of those credentials that are no longer valid, and the channel that tells of more.
-- Keys: on_revoke.
-- Flags: reads.
local ended = {}
for _, credential in ipairs(arg.credentials) do
  if not token_of(arg.team, credential) then ended[#ended + 1] = credential.digest end
end
return {ended = ended, channel = key.on_revoke(arg.team)}
