-- The bytes of as many of these parts as make a modest reply.
-- Keys: knowledge.
-- Flags: reads.
local bytes = 0
for i, id in ipairs(arg.ids) do
  raw[i] = call('GET', named('part:' .. id))
  bytes = bytes + #(raw[i] or '')
  if bytes > 2e6 then break end
end
