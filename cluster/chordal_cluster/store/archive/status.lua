-- How far a team's archiver has got.
-- Keys: ended, archiver, store_waiters.
-- Flags: reads.
return {
  overdue = call('ZCOUNT', key.ended(arg.team), '-inf', now - arg.archive_ms - 60000),
  waiting = call('ZCARD', key.store_waiters(arg.team)), error = get(key.archiver(arg.team), 'error'),
}
