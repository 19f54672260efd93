-- The turns before a job's own: how many there are, and the latest of them.
-- Keys: job.
-- Flags: reads.
if not history_of(job) then return {count = 0, latest = {}} end
local latest = collect(turns_before(job, arg.most), function(turn)
  local about = fields_of(turn, {'asks', 'met_budget', 'finished_at', 'goal', 'speaker', 'scope'})
  local waited = (about.asks or about.met_budget) ~= nil and about.finished_at ~= nil
  return {id = id_of(turn), goal = about.goal or '', waited = waited, is_staffs = about.speaker ~= nil and about.scope ~= nil}
end)
return {count = call('ZCOUNT', history_of(job), '-inf', '(' .. num(job, 'turn')), latest = latest}
