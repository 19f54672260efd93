-- Some entries of a job's record, with their results.
-- Keys: job.
-- Flags: reads.
local record = record_of(job)
return collect(arg.numbers, function(number) return describe_entry(record, read_entry(record, number), true) end)
