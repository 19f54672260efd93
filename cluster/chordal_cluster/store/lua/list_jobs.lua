-- A page of a team's jobs, newest first.
local page = {}
for _, job in ipairs(call('ZRANGE', key.jobs(arg.team, arg.scope), arg.from, arg.to, 'REV')) do
  local found = pick(job, {
    'state', 'goal', 'error', 'paused', 'round', 'scope', 'created_at', 'finished_at', 'limits',
    'needed', 'ran_ms',
    unpack(USAGE),
  })
  found.team, found.id = names_of(job)
  page[#page + 1] = found
end
return page
