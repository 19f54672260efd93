-- Hands back work that this process cannot do, and keeps the process from claiming it again.
-- Keys: work, blocked.
-- Flags: leased.
local unfit = 'unfit:' .. get(work, 'process')
-- For a time, it claims none of the job's work. Otherwise it never again claims this.
if arg.ms then set(job, unfit, now + arg.ms) else set(work, unfit, 1) end
set(key.blocked(root_of(job)), work, arg.reason)
end_lease(work)
move(work, 'ready')
