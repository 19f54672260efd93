-- Lets the current format's scripts run.
-- Keys: format.
call('SET', key.format, FORMAT)
