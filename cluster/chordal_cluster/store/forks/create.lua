-- Makes a job from copies of an ended job's subtasks, less what they cost.
-- Returns false if that job has changed since it was read.
-- Keys: job, work, journal, jobs, blobs, workers.
-- Flags: needs-room.
local original, job = key.job(arg.team, arg.job), key.job(arg.team, arg.fork)
require_whole(true)
if call('EXISTS', job) == 1 then return true end
if num(original, 'finished_at') ~= arg.finished_at then return false end

call('ZADD', key.jobs(arg.team), now, job)
call('ZADD', key.jobs(arg.team, arg.fields.scope), now, job)
for _, blob in ipairs(call('SMEMBERS', key.blobs(original))) do use_blob(job, blob) end
create(job, job, arg.fields)
set(job, 'size', #arg.kept, 'forks', 1)
local is_first = call('HSETNX', original, 'forks', 1) == 1
local record = record_of(original)
join_family(job, record)
for position = 1, num(original, 'effects_held') do hold(record, job, read_entry(record, held_by(original, position))) end
for _, each in ipairs(is_first and tree(original) or {}) do
  for number = 1, num(each, 'size') do set(record, 'known:' .. get(key.work(each, number), 'key'), 1) end
end
set_all(job, pick(original, {'key', 'round', 'has_changes', 'turn'}))
set_all(job, {history = history_of(original)})
if arg.keeps_chord then set_all(job, pick(original, {'chord'})) end

local function copy(from, to, fields)
  set_all(to, pick(from, fields))
  call('COPY', key.journal(from), key.journal(to))
end
for number, kept in ipairs(arg.kept) do
  local from, work = key.work(original, kept.number), key.work(job, number)
  copy(from, work, {'entries', unpack(SUBTASK_FORKED)})
  set_all(work, kept.fields)
  call('SADD', key.workers(job), get(work, 'worker'))
  move(work, get(from, 'state'))
end
copy(key.work(original, 0), key.work(job, 0), {'attempt', 'entries'})
if arg.message then leave_message(key.work(job, 0), arg.message) end
return true
