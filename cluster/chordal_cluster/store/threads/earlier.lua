-- The turns before a job's own: how many there are, and the latest of them.
-- Keys: job.
-- Flags: reads.
if not history_of(job) then return {count = 0, latest = {}} end
local latest = collect(turns_before(job, arg.most), function(turn)
  local waited = (num(turn, 'asks') > 0 or get(turn, 'met_budget') ~= nil) and get(turn, 'finished_at') ~= nil
  return {id = id_of(turn), goal = get(turn, 'goal') or '', waited = waited}
end)
return {count = call('ZCOUNT', history_of(job), '-inf', '(' .. num(job, 'turn')), latest = latest}
