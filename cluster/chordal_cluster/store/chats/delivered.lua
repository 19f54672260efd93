-- Notes that the reply to a chat request was sent.
-- Keys: chat.
local chat = key.chat(arg.team, arg.request)
if get(chat, 'turn') == arg.turn then
  set(chat, 'delivered', 1)
  call('EXPIRE', chat, arg.seconds)
end
