-- The scopes that were erased since a time, each with the milliseconds that have passed.
-- Keys: erased.
local found, erased = {}, call('ZRANGE', key.erased, arg.since, '+inf', 'BYSCORE', 'WITHSCORES')
for i = 1, #erased, 2 do found[erased[i]] = now - erased[i + 1] end
return {now = now, found = found}
