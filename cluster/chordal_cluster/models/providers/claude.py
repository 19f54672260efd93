"""What a Claude model allows, under whatever name a router or a cloud gives it."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic_ai.profiles.anthropic import anthropic_model_profile


def binds_thinking(name: str) -> bool:
    """Newer models refuse a thinking block once anything before it has changed."""
    return bool(_profile(name).get("anthropic_binds_thinking_blocks"))


def refuses_forced_tools(name: str) -> bool:
    return not _profile(name).get("supports_forced_tool_choice", True)


def _profile(name: str) -> Mapping[str, Any]:
    """Reads anthropic/claude-sonnet-5.5, us.anthropic.claude-sonnet-5-5-v1:0, claude-5.5-sonnet."""
    _, claude, rest = re.sub(r"[._]", "-", name.lower()).rpartition("claude-")
    rest = re.sub(r"^(\d+(?:-\d+)?)-([a-z]+)", r"\2-\1", rest)
    return (anthropic_model_profile(claude + rest) if claude else None) or {}
