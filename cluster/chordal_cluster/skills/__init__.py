"""Agent Skills: folders of instructions and scripts, from a team or from a workspace."""
