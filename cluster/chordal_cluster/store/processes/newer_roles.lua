-- Those of these roles that a version of the team newer than the caller's has.
-- Keys: none of its own.
local found = {}
for _, role in ipairs(arg.roles) do
  if is_newer(arg.team, role, arg.version) then found[#found + 1] = role end
end
return found
