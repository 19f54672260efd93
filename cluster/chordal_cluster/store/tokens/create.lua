-- Stores a token, unless another has its name. Returns the token that has the name.
-- Keys: tokens, token.
if call('HSETNX', key.tokens(arg.team), arg.fields.name, key.token(arg.team, arg.fields.id)) == 1 then
  arg.fields.created_at = now
  set_all(key.token(arg.team, arg.fields.id), arg.fields)
end
return read_token(get(key.tokens(arg.team), arg.fields.name))
