-- One request, and whether a process is about to act on its approval.
-- Keys: request, servers.
-- Flags: reads.
need_request(arg.team, arg.request)
local request = key.request(arg.team, arg.request)
local work = get(request, 'work')
if not work then return nil end
if if_open(request) then guarded((split(work)), expire, request) end
local found, job, state = read_request(request), split(work), get(work, 'state')
local is_due = state == 'running' or (state == 'ready' or state == 'sent') and not is_paused(job)
  and call('EXISTS', key.servers(queue_of(job, found.worker))) == 1
found.is_due = is_due and found.verdict == 'approved' and not get(request, 'ran')
return found
