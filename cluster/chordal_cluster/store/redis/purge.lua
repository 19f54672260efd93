-- One step of a scan that removes the keys with any of these prefixes. Finds how many.
-- Keys: those with the prefixes.
local page, removed = call('SCAN', arg.cursor, 'COUNT', 2000), 0
for _, name in ipairs(page[2]) do
  for _, prefix in ipairs(arg.prefixes) do
    if string.sub(name, 1, #prefix) == prefix then removed = removed + call('UNLINK', name) end
  end
end
return {cursor = page[1], found = {removed}}
