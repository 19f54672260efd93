-- Hands back work that a live process no longer runs, because Redis lost the end of its lease.
-- Keys: holds, work, events.
for _, token in ipairs(arg.tokens) do
  local work = get(key.holds(arg.process), token)
  if work and get(work, 'token') == token then
    guarded((split(work)), function()
      end_lease(work)
      emit_for(work, 'subtask_parked', {reason = 'Redis lost its last steps'})
      move(work, 'ready')
    end)
  end
  unset(key.holds(arg.process), token)
end
