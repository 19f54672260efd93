-- Closes a lane and removes its queues. What was on them is sent again, to the plain queues.
-- Keys: lanes, binding, servers, sent, unclaimed, turns.
unset(key.lanes, arg.lane)
for _, queue in ipairs(arg.queues) do
  call('DEL', queue, key.binding(queue), key.servers(queue), key.unclaimed(queue))
  for place in function() return next_turn(key.turns(queue)) end do
    leave_turns(place)
    touch(place.job, worker_of(queue))
  end
  unset(key.sent, queue)
end
