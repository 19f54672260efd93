"""Reads what people already have: Claude Code agents, CrewAI agents and MCP configs."""
