-- A team's jobs by state, and all the usage that it has ever had.
-- Keys: totals.
return all_of(key.totals(arg.team))
