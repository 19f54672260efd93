-- A page of a team's active jobs, with what each has waiting for a slot, held or sent.
-- Keys: active, workers, ready.
-- Flags: reads.
local page = call('SSCAN', key.active(arg.team), arg.cursor, 'COUNT', 100)
-- Held work is in plan order, so in a long list only the two ends are searched for the oldest.
local ENDS = 100

local function held_since(ready, held)
  local oldest = now
  local spans = held > 2 * ENDS and {{0, ENDS - 1}, {-ENDS, -1}} or {{0, -1}}
  for _, span in ipairs(spans) do
    for _, work in ipairs(call('ZRANGE', ready, span[1], span[2])) do
      oldest = math.min(oldest, tonumber(get(work, 'ready_at')) or now)
    end
  end
  return oldest
end

local found = {}
for _, job in ipairs(page[2]) do
  for _, worker in ipairs(is_paused(job) and {} or call('SMEMBERS', key.workers(job))) do
    local ready = key.ready(job, worker)
    local held = call('ZCARD', ready)
    local waiting = held + num(job, 'sent:' .. worker)
    if waiting > 0 then
      -- Time for which the job was paused is no wait for a slot.
      local since = math.max(held_since(ready, held), num(root_of(job), 'running_since'))
      found[#found + 1] = {
        job = job, queue = address_of(job) .. '.' .. worker, waiting = waiting, ms = now - since,
      }
    end
  end
end
return {cursor = page[1], found = found}
