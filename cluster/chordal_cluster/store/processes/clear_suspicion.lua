-- Ends the isolation of code that was only a suspect, and has now run well by itself.
-- Keys: suspicion.
local suspicion = key.suspicion(arg.code)
if call('GET', suspicion) == 'suspected' then call('DEL', suspicion) end
