"""Real MCP servers for agents to use."""
