-- Removes the token with a name, or all those of a scope, and returns them.
-- A scope is being erased, so the count of what it stores goes too.
-- Keys: tokens, unfinished, sessions, stored, expiring, on_revoke.
local tokens, gone = key.tokens(arg.team), {}
for name, token in pairs(arg.name and pick(tokens, {arg.name}) or all_of(tokens)) do
  if arg.name or get(token, 'scope') == arg.scope then
    gone[#gone + 1] = read_token(token)
    unset(tokens, name)
    for _, session in ipairs(call('ZRANGE', key.sessions(token), 0, -1)) do call('DEL', session) end
    call('DEL', token, key.unfinished(token), key.sessions(token))
    to_publish[key.on_revoke(arg.team)] = true
  end
end
if arg.scope then call('DEL', key.stored(arg.team, arg.scope), key.expiring(arg.team, arg.scope)) end
return gone
