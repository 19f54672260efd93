-- Removes all that an ended job stored.
local job = key.job(arg.team, arg.job)
local state = get(job, 'state')
if SETTLED[state] then delete(job) end
return state
