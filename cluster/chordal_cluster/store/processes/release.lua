-- Hands back work that a live process no longer runs, because Redis lost the end of its lease.
-- Keys: holds, work, events.
for _, token in ipairs(arg.tokens) do
  local work = get(key.holds(arg.process), token)
  if work and get(work, 'token') == token then
    guarded((split(work)), hand_back, work, 'Redis lost its last steps')
  end
  unset(key.holds(arg.process), token)
end
