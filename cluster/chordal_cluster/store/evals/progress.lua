-- Changes the record of an unfinished eval, and returns its fields if asked to.
-- Keys: eval.
local record = key.eval(arg.team, arg.id)
if arg.forget then call('UNLINK', record) end
for field, value in pairs(arg.unless_set or {}) do call('HSETNX', record, field, value) end
for field, value in pairs(arg.fields or {}) do call('HSET', record, field, value) end
call('PEXPIRE', record, arg.keep_ms)
return arg.read and call('HGETALL', record) or {}
