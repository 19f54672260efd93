-- Stores a token, unless another has its name. Returns the token that has the name.
-- Keys: tokens, token, due.
local tokens, token = key.tokens(arg.team), key.token(arg.team, arg.fields.id)
local other = get(tokens, arg.fields.name)
if other and exists(other) and not is_live(other) then remove_token(arg.team, other, 'token_expired') end
if call('HSETNX', tokens, arg.fields.name, token) == 1 then
  arg.fields.created_at, arg.fields.expires_at = now, arg.expires_ms and now + arg.expires_ms
  set_all(token, arg.fields)
  if arg.expires_ms then call('ZADD', key.due(arg.team), now + arg.expires_ms, 'token ' .. token) end
  audit_token(arg.team, token, 'token_created', arg.by)
end
return read_token(get(tokens, arg.fields.name))
