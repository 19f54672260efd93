-- The cluster's id, the URL of its object store if it has one, and whether it is or has been used.
-- Keys: store, processes, teams.
-- Flags: reads, shared, any-format.
local is_running = call('ZCOUNT', key.processes, now, '+inf') > 0
return pick(key.store, {'id', 'url'}, {is_running = is_running, has_had_jobs = exists(key.teams)})
