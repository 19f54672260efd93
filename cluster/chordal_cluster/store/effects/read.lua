-- Some entries of a job's record, with their results.
-- Keys: job.
-- Flags: reads.
local record, found = record_of(key.job(arg.team, arg.job)), {}
for i, number in ipairs(arg.numbers) do found[i] = describe_entry(record, read_entry(record, number), true) end
return found
