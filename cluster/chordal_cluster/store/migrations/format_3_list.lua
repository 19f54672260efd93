-- A page of a team's root jobs that have no record of effects yet, and where the next one starts.
-- Keys: ids, job.
local PAGE = 1000
local listed, jobs = call('ZRANGE', key.ids(arg.team), arg.from, arg.from + PAGE - 1), {}
for _, each in ipairs(listed) do
  local id, job = string.match(each, '^(%S+) (.*)$')
  if get(job, 'root') == job and not get(job, 'effects') then
    jobs[#jobs + 1] = {id = id, created_at = num(job, 'created_at')}
  end
end
return {jobs = jobs, next = #listed == PAGE and arg.from + PAGE or nil}
