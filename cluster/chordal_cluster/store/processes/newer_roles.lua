-- Those of these roles that a version of the team newer than the caller's has.
-- Keys: none of its own.
return collect(arg.roles, function(role) return is_newer(arg.team, role, arg.version) and role end)
