-- Closes an approval that an earlier turn of the caller's thread waits for. Returns the request's
-- verdict, or nil if there is no such approval.
-- Keys: work, request.
-- Flags: leased.
local request = key.request(arg.team, arg.request)
local asker = get(request, 'kind') == 'approval' and root_of(split(get(request, 'work')))
local is_earlier = asker and history_of(job) and get(asker, 'thread_key') == history_of(job)
  and num(asker, 'turn') < num(job, 'turn')
if not is_earlier then return nil end
if not get(request, 'closed_at') then
  guarded(asker, function()
    if not expire(request) then resolve(request, {verdict = 'withdrawn', text = arg.reason, by = 'supervisor'}) end
  end)
end
return get(request, 'verdict') or 'withdrawn'
