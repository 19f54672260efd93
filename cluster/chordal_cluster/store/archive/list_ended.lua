-- Lists for the archiver a page of the jobs that ended while the cluster had no store.
-- Keys: ids, ended, loaded, archiver.
local page = call('ZRANGE', key.ids(arg.team), '(' .. arg.cursor, '+', 'BYLEX', 'LIMIT', 0, 1000)
for _, entry in ipairs(page) do
  local job = string.match(entry, ' (.*)$')
  local about = pick(job, {'state', 'finished_at'})
  if SETTLED[about.state] and root_of(job) == job and not call('ZSCORE', key.loaded(arg.team), job) then
    call('ZADD', key.ended(arg.team), 'NX', about.finished_at or now, job)
  end
end
if #page == 0 then set(key.archiver(arg.team), 'listed', 1) end
return {cursor = page[#page] or '0', found = {}}
