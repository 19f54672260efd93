-- The turn that answers a chat request. A repeat gets the same one, unless that one's reply arrived
-- and the client does not call this a retry.
-- Keys: chat.
local chat = key.chat(arg.team, arg.request)
if not exists(chat) or (get(chat, 'delivered') and not arg.is_retry) then
  if arg.quota then
    if not has_room(arg.team, arg.quota, OVERHEAD.chat) then return {refused = 'bytes'} end
    count_expiring(arg.team, arg.quota.scope, OVERHEAD.chat, arg.seconds)
  end
  call('DEL', chat)
  set(chat, 'turn', arg.turn)
  call('EXPIRE', chat, arg.seconds)
end
return get(chat, 'turn')
