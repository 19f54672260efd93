-- Redis's time, and what is known of a team's schedules.
-- Keys: schedules.
-- Flags: reads.
local found = all_of(key.schedules(arg.team))
found.now = now
return found
