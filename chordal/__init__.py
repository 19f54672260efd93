"""Give a goal to a team of AI agents, on a cluster that loses no finished work."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chordal.async_client import AsyncClient
    from chordal.client import Client
    from chordal_schemas.assignment import Assignment, Brief
    from chordal_schemas.errors import (
        ChordalError,
        DamagedError,
        FormatError,
        IdTakenError,
        InputError,
        NoEffectError,
        NotFoundError,
        OldFormatError,
        RedisFullError,
        RedisUnavailableError,
        Remedy,
        SetupError,
        StateError,
        StepError,
        StoreUnavailableError,
    )
    from chordal_schemas.events import Event
    from chordal_schemas.hooks import Hooks, ModelCall, ToolCall
    from chordal_schemas.job import Delivery, Diff, Effect, Job, JobSummary, Request, Subtask, Usage
    from chordal_schemas.memory import Episode
    from chordal_schemas.search import Hit
    from chordal_schemas.team.python_team import Team, Worker

__all__ = [
    "Assignment",
    "AsyncClient",
    "Brief",
    "ChordalError",
    "Client",
    "DamagedError",
    "Delivery",
    "Diff",
    "Effect",
    "Episode",
    "Event",
    "FormatError",
    "Hit",
    "Hooks",
    "IdTakenError",
    "InputError",
    "Job",
    "JobSummary",
    "ModelCall",
    "NoEffectError",
    "NotFoundError",
    "OldFormatError",
    "RedisFullError",
    "RedisUnavailableError",
    "Remedy",
    "Request",
    "SetupError",
    "StateError",
    "StepError",
    "StoreUnavailableError",
    "Subtask",
    "Team",
    "ToolCall",
    "Usage",
    "Worker",
]
# Imported on first use, lightest first, so that `--help` and a team's `import chordal` are quick.
_SOURCES = (
    "chordal_schemas.errors",
    "chordal_schemas.hooks",
    "chordal_schemas.job",
    "chordal_schemas.events",
    "chordal_schemas.assignment",
    "chordal_schemas.team.python_team",
    "chordal.async_client",
    "chordal.client",
)


def __getattr__(name: str) -> Any:
    for source in _SOURCES if name in __all__ else ():
        if found := getattr(importlib.import_module(source), name, None):
            return found
    raise AttributeError(f"module 'chordal' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
