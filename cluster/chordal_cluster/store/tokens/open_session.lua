-- Starts a session of a token, or in exchange for a sign-in code. Returns false if that is not valid.
-- A user keeps only the newest hundred, so that signing in cannot fill Redis.
-- Keys: session, sessions, token, on_revoke.
local session = key.session(arg.team, arg.session)
if exists(session) then return true end
local token = arg.token and key.token(arg.team, arg.token)
if arg.code then token = call('GETDEL', key.session(arg.team, arg.code)) end
if not token or not is_live(token) then return false end
call('SET', session, token, 'EX', arg.seconds)
if get(token, 'role') == 'user' then
  local sessions = key.sessions(token)
  call('ZADD', sessions, now, session)
  if call('ZCARD', sessions) > 100 then
    call('DEL', call('ZPOPMIN', sessions)[1])
    to_publish[key.on_revoke(arg.team)] = true
  end
end
return true
