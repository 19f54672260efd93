-- Every request that a root job has made, open or closed, and the time by Redis's clock.
-- Keys: requests, job.
-- Flags: reads.
local requests = {}
for _, request in ipairs(call('SMEMBERS', key.requests(key.job(arg.team, arg.job)))) do
  local found = read_request(request)
  found.asker = select(2, names_of((split(get(request, 'work')))))
  requests[#requests + 1] = found
end
return {requests = requests, now = now}
