"""The tools that an agent can have."""
