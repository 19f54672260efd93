-- Every request that a root job has made, open or closed, and the time by Redis's clock.
-- Keys: requests, job.
-- Flags: reads.
local requests = collect(call('SMEMBERS', key.requests(job)), function(request)
  local found = read_request(request)
  found.asker = id_of(split(get(request, 'work')))
  return found
end)
return {requests = requests, now = now}
