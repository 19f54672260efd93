"""Other frameworks' tool objects, as the tools of Chordal's own agents.

Each framework's module has `described(tool)` and `run(tool, call)`. One whose tools can have an
approval rule also has `asks(tool, call)`.
"""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Described:
    name: str
    description: str | None
    schema: dict[str, Any]
    approval: bool | Literal["by rule"] = False


@dataclass(frozen=True)
class Called:
    arguments: dict[str, Any]
    context: dict[str, Any]
    worker: str
    key: str = ""
    is_approved: bool = False
