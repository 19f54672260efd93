-- A team's open requests, oldest first.
-- Keys: inbox.
-- Flags: reads.
local open = {}
local function look_at(request)
  if not expire(request) and (not arg.scope or get(request, 'scope') == arg.scope) then
    open[#open + 1] = read_request(request)
  end
end
for _, request in ipairs(call('ZRANGE', key.inbox(arg.team), 0, -1)) do
  local work = get(request, 'work')
  if work then guarded((split(work)), look_at, request) else call('ZREM', key.inbox(arg.team), request) end
end
return open
