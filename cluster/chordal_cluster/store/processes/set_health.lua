-- Records why a process takes no work, or that it is well again.
-- Keys: process.
local process = key.process(arg.process)
if not arg.fault then
  unset(process, 'sick')
elseif get(process, 'card') then
  set(process, 'sick', arg.fault)
end
