"""What a team keeps across its jobs: memory, index, cache, schedules and spending."""
