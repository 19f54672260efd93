-- Records a version of a team. Returns when it was first seen.
-- Keys: none of its own; more through lib/team_versions.
return enrol(arg.team, arg.roster)
