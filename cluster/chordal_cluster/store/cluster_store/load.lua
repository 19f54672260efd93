-- Writes a part of an archived job back, given as the further argument. Any number of callers may
-- do so at once. Returns the part that it needs next, or nil once that copy is no longer the job.
-- Keys: job, copy, archived, archived_records, archived_requests, loaded, ids, request_ids, requests.
-- Flags: no-load.
local stub, copy, team = stub_of(job), key.copy(job), arg.team
if not stub or stub.copy ~= arg.copy then return nil end
if ARGV[2] and arg.part == num(copy, 'loaded') + 1 then
  write_rows(ARGV[2])
  add(copy, 'loaded', 1)
  call('ZADD', key.loaded(team), now, job) -- If its caller dies, the archiver finishes it.
end
if num(copy, 'loaded') < stub.parts then return num(copy, 'loaded') + 1 end

local record = record_of(job)
local is_shared = get(key.archived_records(team), record) == job
if stub.has_record then
  unset(key.archived_records(team), record)
else
  need_record(team, record)
  if get(record, 'members') then
    add(record, 'archived', -1)
    count_again(job)
  else
    set(job, 'damaged', 'the copy in the store that had its side effects')
  end
end
for _, request in ipairs(call('SMEMBERS', key.requests(job))) do
  local id = string.match(request, '[^:]*$')
  call('ZADD', key.request_ids(team), 0, id .. ' ' .. request)
  unset(key.archived_requests(team), id)
end
call('ZADD', key.ids(team), 0, arg.job .. ' ' .. job)
call('ZADD', key.loaded(team), now, job)
unset(key.archived(team), arg.job)
unset(copy, 'loaded')
set(copy, 'name', stub.copy, 'parts', stub.parts, 'version', get(job, 'damaged') or version_of(job), 'is_stored', 1)
-- It has the other jobs' effects too, which must go when those are deleted.
if is_shared then discard_copy(job) end
