-- Names the objects of new counts before they are written. They are deleted unless committed soon.
-- Keys: trash.
for _, name in ipairs(arg.written) do call('ZADD', key.trash(arg.team), 'NX', now + 10 * HOLD_MS, name) end
