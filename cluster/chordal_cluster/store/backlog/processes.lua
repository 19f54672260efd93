-- Each process whose heartbeat is live, with the queue of every piece of work that it is running.
-- Keys: processes, holds, process.
-- Flags: reads.
local function served(work) return address_of((split(work))) .. '.' .. (get(work, 'worker') or '') end
return collect(call('ZRANGE', key.processes, '(' .. now, '+inf', 'BYSCORE'), function(process)
  local running = collect(call('HVALS', key.holds(process)), served)
  return get(key.process(process), 'card') and pick(key.process(process), {'card', 'sick'}, {running = running})
end)
