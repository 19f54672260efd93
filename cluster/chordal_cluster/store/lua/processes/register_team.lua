-- Records a version of a team. Returns when it was first seen.
return enrol(arg.team, arg.roster)
