-- Notes why the archiver cannot go on or, with no `error`, that it can.
-- Keys: archiver.
if arg.error then set(key.archiver(arg.team), 'error', arg.error) else unset(key.archiver(arg.team), 'error') end
