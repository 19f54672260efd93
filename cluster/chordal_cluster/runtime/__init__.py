"""A supervisor or worker process: its leased tasks, heartbeat, health and logs."""
