-- The turns before a job's own: how many there are, and the latest of them.
-- Keys: job.
-- Flags: reads.
local job = key.job(arg.team, arg.job)
local found = {count = 0, latest = {}}
if not history_of(job) then return found end
found.count = call('ZCOUNT', history_of(job), '-inf', '(' .. num(job, 'turn'))
for _, turn in ipairs(turns_before(job, arg.most)) do
  local waited = num(turn, 'asks') > 0 and get(turn, 'finished_at') ~= nil
  table.insert(found.latest, {id = select(2, names_of(turn)), goal = get(turn, 'goal') or '', waited = waited})
end
return found
