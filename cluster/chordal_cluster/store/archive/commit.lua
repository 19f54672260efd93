-- Replaces a job with its stub, now that its copy is stored. If the job has changed or gone
-- meanwhile, or the copy `is_given_up`, that goes to the trash.
-- Keys: job, copy, archived, ended, loaded, trash.
-- Flags: no-load.
local copy = pick(key.copy(job), {'name', 'version', 'is_stored'})
if (stub_of(job) or {}).copy == arg.copy or copy.name == arg.copy and copy.is_stored then return end
if copy.name == arg.copy then
  if not arg.is_given_up and not damage_of(job) and copy.version == version_of(job) then return unload(job) end
  call('DEL', key.copy(job))
  for _, list in ipairs(arg.is_given_up and {} or {key.ended(arg.team), key.loaded(arg.team)}) do
    call('ZADD', list, 'XX', 0, job)
  end
end
trash_parts(job, arg.copy, arg.parts)
