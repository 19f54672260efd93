-- Ends a session.
-- Keys: session, sessions, on_revoke.
local session = key.session(arg.team, arg.session)
local token = call('GETDEL', session)
if token then call('ZREM', key.sessions(token), session) end
to_publish[key.on_revoke(arg.team)] = true
