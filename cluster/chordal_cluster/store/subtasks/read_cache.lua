-- The result that the same assignment gave before, unless a person has told the subtask more.
-- Keys: job, work, old_cache, cache.
local job = key.job(arg.team, arg.job)
if get(key.work(job, arg.number), 'told') then return nil end
local name, ms = cache_entry(job, arg.cache)
local old = key.old_cache(arg.team) .. arg.cache.id
if call('EXISTS', old) == 1 then
  call('RENAME', old, name)
  call('PEXPIRE', name, ms, 'LT')
end
return call('GET', name) or nil
