-- Records a version of a team. Returns when it was first seen.
-- Keys: none of its own.
return register_team(arg.team, arg.roster)
