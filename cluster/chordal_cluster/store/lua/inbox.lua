-- A team's open requests, oldest first.
local open = {}
for _, request in ipairs(call('ZRANGE', key.inbox(arg.team), 0, -1)) do
  if not expire(request) and (not arg.scope or get(request, 'scope') == arg.scope) then
    open[#open + 1] = read_request(request)
  end
end
return open
