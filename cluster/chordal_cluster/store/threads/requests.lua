-- The requests of a thread's other turns that are open, or were decided after this turn was sent.
-- With `since_last_turn`, that is after the turn before it was sent.
-- Keys: job, open_turns, requests, request.
-- Flags: reads.
local found, seen, turns = {}, {[job] = true}, turns_before(job, arg.most)
if not history_of(job) then return found end
local since = tonumber(fields_of(arg.since_last_turn and turns[1] or job, {'created_at'}).created_at) or 0
need(collect(turns, function(turn)
  local stub = stub_of(turn)
  return stub and stub.asks and tonumber(stub.finished_at) >= since and turn
end))
for _, turn in ipairs(call('ZRANGE', key.open_turns(history_of(job)), 0, -1)) do table.insert(turns, turn) end
for _, turn in ipairs(turns) do
  for _, request in ipairs(seen[turn] and {} or call('SMEMBERS', key.requests(turn))) do
    local asked = pick(request, {'id', 'body', 'kind', 'verdict', 'closed_at'})
    local is_void = asked.verdict == 'withdrawn' or asked.verdict == 'not_run'
    if not asked.closed_at or (asked.verdict and not is_void and tonumber(asked.closed_at) >= since) then
      table.insert(found, {goal = get(turn, 'goal'), id = asked.id, body = asked.body, kind = asked.kind, verdict = asked.verdict})
    end
  end
  seen[turn] = true
end
return found
