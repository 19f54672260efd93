-- Records whether the team of a supervisor that is starting has `notify`.
-- Keys: notifies.
if arg.wanted then call('SET', key.notifies(arg.team), 1) else call('DEL', key.notifies(arg.team)) end
