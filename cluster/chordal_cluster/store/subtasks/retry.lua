-- Ends a failed attempt, and schedules the next.
-- Keys: work, events.
-- Flags: leased.
end_lease(work)
forget_requests(work)
unset(work, 'in_attempt', 'streak')
set(work, 'feedback', arg.error)
emit_for(work, 'attempt_failed', {
  attempt = num(work, 'attempt'), error = string.match(arg.error, '^[^\n]*'),
  retry_in = arg.delay_ms / 1000,
})
delay(work, arg.delay_ms)
