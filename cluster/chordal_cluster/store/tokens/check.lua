-- The token behind a credential. A user's request is counted, and past the limit it gets `retry_after`.
-- Keys: none of its own.
-- Flags: reads.
local token = token_of(arg.team, arg.credential)
if not token then return nil end
local found = read_token(token)
if found.role == 'user' then
  if now - num(token, 'minute') >= 60000 then set(token, 'minute', now, 'requests', 0) end
  if num(token, 'requests') >= arg.per_minute then
    found.retry_after = math.ceil((num(token, 'minute') + 60000 - now) / 1000)
  else
    add(token, 'requests', 1)
  end
end
return found
