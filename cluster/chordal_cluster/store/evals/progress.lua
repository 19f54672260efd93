-- Changes the record of an unfinished eval. Given an id for a new one, returns its fields.
-- Keys: eval.
local record = key.eval(arg.team, arg.id)
if arg.forget then call('UNLINK', record) end
if arg.new_id then call('HSETNX', record, 'id', arg.new_id) end
set_all(record, arg.fields or {})
call('PEXPIRE', record, arg.keep_ms)
return arg.new_id and all_of(record)
