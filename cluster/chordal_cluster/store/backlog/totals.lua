-- A team's jobs by state, and all the usage that it has ever had. 'nano:<day>' and 'tokens:<day>' are
-- one day's, counted from 1970.
-- Keys: totals.
-- Flags: reads.
return all_of(key.totals(arg.team))
