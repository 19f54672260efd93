-- Runs Redis commands as one step, and returns their replies.
-- Each of `expected` is a reply and then its command. If one differs, nothing runs.
-- Keys: those of any format.
-- Flags: any-format.
for _, each in ipairs(arg.expected) do
  if (call(unpack(each, 2)) or '') ~= each[1] then return nil end
end
local replies = {}
for i, command in ipairs(arg.commands) do replies[i] = call(unpack(command)) end
return replies
