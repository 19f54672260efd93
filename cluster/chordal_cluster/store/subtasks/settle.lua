-- Settles a subtask as done or failed. Its own task then fills its slot in the chord.
-- With `unless_told`, returns 'told' instead while a person's message is unread.
-- Keys: work, cache.
-- Flags: leased.
local state = arg.error and 'failed' or 'done'
check_move(work, state)
if arg.unless_told and #unread(work) > 0 then return 'told' end
set_all(work, arg.fields)
if arg.cache then keep_in_cache(work, arg.cache) end
if arg.fields.changes or arg.fields.partial then set(job, 'has_changes', 1) end
note_run_time(work, arg.ran_ms)
settle(work, state, arg.error)
