"""The supervisor's model: its loop, prompts, replies and review."""
