-- Lets a call that belongs to no job go at its model's pace, or returns how long it must wait.
-- Keys: gate, calls.
local gate = key.gate(arg.gate)
local wait = math.max(ahead_at(gate, 'requests_at'), ahead_at(gate, 'tokens_at'))
if wait > 0 then return wait end
book_call(arg.gate, arg.request_ms or 0, (arg.token_ms or 0) * arg.tokens)
return 0
