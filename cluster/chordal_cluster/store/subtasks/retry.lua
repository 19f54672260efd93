-- Ends a failed attempt, and schedules the next.
-- Keys: work, events.
-- Flags: leased.
end_lease(work)
fail_attempt(work, arg.error, arg.delay_ms)
delay(work, arg.delay_ms)
