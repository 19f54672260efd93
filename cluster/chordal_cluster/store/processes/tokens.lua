-- The lease tokens that a process still holds.
-- Keys: holds.
return call('HKEYS', key.holds(arg.process))
