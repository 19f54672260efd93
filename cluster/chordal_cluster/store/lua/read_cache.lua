-- The result that the same assignment gave before.
return call('GET', key.cache(arg.team, arg.id)) or nil
