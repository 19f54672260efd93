-- Settles a subtask as done or failed. Its own task then fills its slot in the chord.
local work = leased()
if not work then return 'lost' end
set_all(work, arg.fields)
if arg.cache then call('SET', key.cache(arg.team, arg.cache.id), arg.fields.output, 'PX', arg.cache.ms) end
settle(work, arg.error and 'failed' or 'done', arg.error)
