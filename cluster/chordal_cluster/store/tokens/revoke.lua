-- Removes the token with a name, or all those of a scope, and returns them.
-- A scope is being erased, so the count of what it stores goes too.
-- Keys: tokens, stored, expiring.
local tokens, gone = key.tokens(arg.team), {}
for _, token in pairs(arg.name and pick(tokens, {arg.name}) or all_of(tokens)) do
  if exists(token) and (arg.name or get(token, 'scope') == arg.scope) then
    gone[#gone + 1] = read_token(token)
    remove_token(arg.team, token, 'token_revoked', arg.by)
  end
end
if arg.scope then call('DEL', key.stored(arg.team, arg.scope), key.expiring(arg.team, arg.scope)) end
return gone
