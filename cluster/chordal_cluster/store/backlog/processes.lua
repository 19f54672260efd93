-- Each process whose heartbeat is live, with the queue of every piece of work that it is running.
-- Keys: processes, holds, process.
-- Flags: reads.
local live = {}
for _, process in ipairs(call('ZRANGE', key.processes, '(' .. now, '+inf', 'BYSCORE')) do
  local running = {}
  for _, work in ipairs(call('HVALS', key.holds(process))) do
    running[#running + 1] = address_of((split(work))) .. '.' .. (get(work, 'worker') or '')
  end
  local card = get(key.process(process), 'card')
  if card then live[#live + 1] = {card = card, running = running, sick = get(key.process(process), 'sick')} end
end
return live
