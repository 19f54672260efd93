-- Closes a lane and removes its queues. What was on them is sent again, to the plain queues.
-- Keys: lanes, binding, servers, sent.
unset(key.lanes, arg.lane)
for _, queue in ipairs(arg.queues) do
  call('DEL', queue, key.binding(queue), key.servers(queue))
  unset(key.sent, queue)
end
