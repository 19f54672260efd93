-- The result that the same assignment gave before, unless a person has told the subtask more.
-- Keys: job, work, cache.
if get(key.work(job, arg.number), 'told') then return nil end
return call('GET', (cache_entry(job, arg.cache))) or nil
