-- A page of a team's jobs, newest first.
-- Keys: jobs; more through lib/damaged_jobs.
local page, list = {}, key.jobs(arg.team, arg.scope)
local listed = call('ZRANGE', list, arg.from, arg.to, 'REV', 'WITHSCORES')
for i = 1, #listed, 2 do
  local job = listed[i]
  if get(job, 'setting') or damage_of(job) then
    local found = pick(job, {
      'state', 'goal', 'error', 'remedy', 'paused', 'round', 'scope', 'finished_at', 'limits', 'needed',
      'ran_ms', 'damaged', unpack(USAGE),
    })
    found.created_at = tonumber(listed[i + 1])
    found.team, found.id = names_of(job)
    page[#page + 1] = found
  else
    call('ZREM', list, job) -- It was deleted after it had lost the name of its scope.
  end
end
return page
