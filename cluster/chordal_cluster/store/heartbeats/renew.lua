-- Renews every lease of a process, and registers it if Redis does not know it.
-- Keys: processes, process, servers.
allow_for_outage(arg.lease_ms)
call('ZADD', key.processes, now + arg.lease_ms, arg.process)
local process = key.process(arg.process)
if not get(process, 'card') then
  set(process, 'card', arg.info, 'lease_ms', arg.lease_ms, 'queues', table.concat(arg.queues, ' '))
  for _, queue in ipairs(arg.queues) do set(key.servers(queue), arg.process, arg.slots) end
end
