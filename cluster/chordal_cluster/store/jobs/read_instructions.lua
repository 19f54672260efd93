-- The system prompts that a job's roles have been sent, by '<role>:<digest>'.
-- Keys: job.
-- Flags: reads.
local found = {}
for _, field in ipairs(call('HKEYS', job)) do
  local name = string.match(field, '^system:(.*)')
  if name then found[name] = get(job, field) end
end
return found
