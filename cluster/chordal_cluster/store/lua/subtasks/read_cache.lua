-- The result that the same assignment gave before.
-- Keys: job, old_cache, cache; more through lib/jobs.
local name, ms = cache_entry(key.job(arg.team, arg.job), arg.cache)
local old = key.old_cache(arg.team) .. arg.cache.id
if call('EXISTS', old) == 1 then
  call('RENAME', old, name)
  call('PEXPIRE', name, ms, 'LT')
end
return call('GET', name) or nil
