-- Records a person's answer, if the request is open and takes that kind. Returns the request, or
-- that a user has no room for the answer.
-- Keys: request.
need_request(arg.team, arg.request)
local request = key.request(arg.team, arg.request)
if not exists(request) then return nil end
subject = get(request, 'work') and split(get(request, 'work'))
if not subject then return nil end
require_whole(not get(get(request, 'work'), 'worker'))
if not (get(request, 'closed_at') or expire(request) or get(request, 'kind') == arg.unless_kind) then
  if arg.quota and not admit_text(root_of(subject), arg.quota, arg.resolution.text) then return {refused = 'bytes'} end
  if arg.corrections then set(request, 'corrections', arg.corrections) end
  if arg.said and history_of(root_of(subject)) then note_said(root_of(subject), arg.said) end
  resolve(request, arg.resolution)
  set(request, 'receipt', arg.receipt)
end
local found = read_request(request)
found.accepted = get(request, 'receipt') == arg.receipt
return found
