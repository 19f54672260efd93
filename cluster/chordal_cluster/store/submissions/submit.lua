-- Creates a job, unless it exists. The further arguments are its submission, and its text as an
-- answer. Returns false if its files are neither held nor all in Redis, or why a quota refuses it.
-- If its goal answers a question of its thread, returns the id of the job that asked, and the
-- digest of the message that did answer under this id.
-- Returns 'changed' if the job whose results it keeps is no longer as it was read.
-- Keys: job, blob, format, teams, jobs, thread, token, unfinished, stored, expiring, effects,
-- thread_effects, blob_hold.
-- Flags: needs-room.
if exists(job) then return true end
local original = arg.results and key.job(arg.team, arg.results.job)
local thread = arg.thread and key.thread(arg.team, arg.thread)
local relative = thread and call('ZRANGE', thread, -1, -1)[1] or not thread and arg.family and key.job(arg.team, arg.family)
need({original or relative or nil, original and relative or nil})
local own_record = thread and key.thread_effects(arg.team, arg.fields.scope, arg.conversation or arg.thread)
local record = relative and record_of(relative) or own_record or key.effects(arg.team, arg.job)
need_record(arg.team, record)
if original and (damage_of(original) or num(original, 'finished_at') ~= arg.results.finished_at) then return 'changed' end
if arg.answer then arg.answer.text = ARGV[3] end
local asker = thread and answered_turn(thread, arg.answer, arg.job, arg.digest, arg.quota)
if asker == false then return {refused = 'bytes'} end
if asker then return {asker = id_of(asker), digest = get(asker, 'message:' .. arg.job)} end
arg.fields.submission = ARGV[2]
local bytes = 0
for _, value in pairs(arg.fields) do bytes = bytes + string.len(value) end
local refusal = arg.quota and refusal_of_job(arg.team, arg.quota, bytes)
if refusal then return refusal end
if arg.hold and not exists(key.blob_hold(arg.team, arg.hold)) then return false end
local blobs = collect(arg.hold and {} or arg.blobs, function(id) return key.blob(arg.team, id) end)
for first = 1, #blobs, 1000 do
  local last = math.min(first + 999, #blobs)
  if call('EXISTS', unpack(blobs, first, last)) <= last - first then return false end
end
if arg.tick and not starts_job(arg.team, arg.tick, job) then return true end

call('SET', key.format, FORMAT)
call('SADD', key.teams, arg.team)
if #arg.roster > 0 then register_team(arg.team, arg.roster) end
if not arg.fields.unlisted then
  call('ZADD', key.jobs(arg.team), now, job)
  call('ZADD', key.jobs(arg.team, arg.fields.scope), now, job)
end
for _, blob in ipairs(arg.blobs) do use_blob(job, blob) end
arg.fields.account = account_of(arg.team, not arg.fields.unlisted and arg.fields.scope)
create(job, job, arg.fields)
if arg.quota then
  call('SADD', key.unfinished(key.token(arg.team, arg.quota.token)), job)
  local stored = key.stored(arg.team, arg.quota.scope)
  set(stored, 'ceiling', arg.quota.ceiling or '')
  count_stored(stored, 'job:' .. job, bytes + OVERHEAD.job)
  if arg.upload then
    count_blobs(job, arg.blobs, arg.upload.sizes)
    uncount_expiring(arg.team, arg.quota.scope, arg.upload)
  end
end
join_family(job, record)
if thread then
  set(record, 'of_thread', 1)
  join_thread(job, thread)
end
if original then copy_results(original, job, arg.results) end
return true
