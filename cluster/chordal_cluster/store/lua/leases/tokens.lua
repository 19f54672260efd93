-- The lease tokens that a process still holds.
return call('HKEYS', key.holds(arg.process))
