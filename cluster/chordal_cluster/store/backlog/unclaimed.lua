-- A page of a team's unclaimed messages, with how long each one's work has waited for a slot.
-- Keys: due.
-- Flags: reads.
local page = call('ZSCAN', key.due(arg.team), arg.cursor, 'MATCH', 'send *', 'COUNT', 500)
local found = {}
for i = 1, #page[2], 2 do
  local work = string.sub(page[2][i], #'send ' + 1)
  local job = split(work)
  local about = pick(work, {'state', 'worker', 'ready_at'})
  if about.state == 'sent' and not is_paused(job) then
    local since = math.max(tonumber(about.ready_at) or now, num(root_of(job), 'running_since'))
    found[#found + 1] = {queue = address_of(job) .. '.' .. about.worker, ms = now - since}
  end
end
return {cursor = page[1], found = found}
