-- Gives a turn the files of the turn before it.
-- Keys: job, work.
-- Flags: leased.
set(job, 'setting', arg.setting, 'submission', arg.submission)
