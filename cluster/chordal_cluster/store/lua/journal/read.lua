-- The journal of one piece of work.
return call('LRANGE', key.journal(key.work(key.job(arg.team, arg.job), arg.number)), 0, -1)
