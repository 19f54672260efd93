-- Creates a job, unless it exists. Returns false if its files are not all there.
-- If its goal answers a question of its thread, returns the id of the job that asked, and the
-- digest of the message that did answer under this id.
-- Keys: job, blob, format, teams, jobs, thread, token, unfinished, effects, thread_effects; more
-- through lib/effects, lib/jobs, lib/schedules, lib/threads, lib/team_versions, lib/tokens.
local job = key.job(arg.team, arg.job)
if call('EXISTS', job) == 1 then return true end
local thread = arg.thread and key.thread(arg.team, arg.thread)
local asker = thread and answered_turn(thread, arg.answer, arg.job, arg.digest)
if asker then return {asker = select(2, names_of(asker)), digest = get(asker, 'message:' .. arg.job)} end
if arg.quota and is_over_quota(arg.team, arg.quota) then return {over_quota = true} end
for _, blob in ipairs(arg.blobs) do
  if call('EXISTS', key.blob(arg.team, blob)) == 0 then return false end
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
create(job, job, arg.fields)
if arg.quota then call('SADD', key.unfinished(key.token(arg.team, arg.quota.token)), job) end
if thread then
  local last = call('ZRANGE', thread, -1, -1)[1]
  local own = key.thread_effects(arg.team, arg.fields.scope, arg.conversation or arg.thread)
  join_family(job, last and record_of(last) or own)
  set(record_of(job), 'of_thread', 1)
  join_thread(job, thread)
else
  join_family(job, arg.follows and record_of(key.job(arg.follows.team, arg.follows.id)) or key.effects(arg.team, arg.job))
end
return true
