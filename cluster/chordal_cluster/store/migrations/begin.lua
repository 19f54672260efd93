-- Shuts out every older Chordal. Returns the teams whose jobs may still have to be migrated.
-- Keys: format, teams.
if stored == FORMAT then return {} end
call('SET', key.format, tostring(FORMAT - 0.5))
return call('SMEMBERS', key.teams)
