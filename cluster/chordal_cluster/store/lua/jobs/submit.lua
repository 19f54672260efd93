-- Creates a job, unless it exists. Returns whether its files are all there.
-- Keys: job, blob, format, teams, jobs; more through lib/jobs, lib/team_versions.
local job = key.job(arg.team, arg.job)
if call('EXISTS', job) == 1 then return true end
for _, blob in ipairs(arg.blobs) do
  if call('EXISTS', key.blob(arg.team, blob)) == 0 then return false end
end

call('SET', key.format, FORMAT)
call('SADD', key.teams, arg.team)
if #arg.roster > 0 then register_team(arg.team, arg.roster) end
call('ZADD', key.jobs(arg.team), now, job)
call('ZADD', key.jobs(arg.team, arg.fields.scope), now, job)
for _, blob in ipairs(arg.blobs) do use_blob(job, blob) end
create(job, job, arg.fields)
return true
