-- The cluster's id, the URL of its object store if it has one, and whether any process is running.
-- Keys: store, processes.
-- Flags: reads, shared, any-format.
return pick(key.store, {'id', 'url'}, {is_running = call('ZCOUNT', key.processes, now, '+inf') > 0})
