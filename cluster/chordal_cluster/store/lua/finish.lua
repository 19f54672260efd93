-- Ends the supervisor's turn, and with it the job.
local turn = leased()
if not turn then return 'lost' end
local job = split(turn)
set_all(job, arg.fields)
finish(job, arg.error and 'failed' or 'done', arg.error)
