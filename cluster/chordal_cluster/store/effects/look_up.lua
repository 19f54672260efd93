-- What the record holds that bears on a call.
-- Keys: work, job.
-- Flags: reads.
local found, version = look_up(key.work(job, arg.number), arg.query)
local unindexed = arg.query.tool and listed_in(record_of(job), 'unindexed:' .. arg.query.tool)
unindexed = unindexed and #unindexed > 0 and unindexed or nil
return {found = found, version = version, unindexed = unindexed, backup = restored_from(root_of(job), arg.query.declared)}
