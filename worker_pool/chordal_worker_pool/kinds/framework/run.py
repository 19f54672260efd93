"""One run of a framework's agent, as the hooks that Chordal puts into the framework find it."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chordal_worker_pool.durable.channel import Channel
from chordal_worker_pool.durable.client import Client


@dataclass(frozen=True)
class Given:
    prompt: str
    input: Any
    context: dict[str, Any]
    scope: str
    checkpoints: list[Any]
    feedback: str | None
    """Why the attempt that made the last checkpoint failed, if that is an earlier one."""


class Run(Client):
    def __init__(self, channel: Channel, folder: Path, given: Given) -> None:
        super().__init__(channel, folder)
        self.given = given


current: ContextVar[Run | None] = ContextVar("run", default=None)
"""Where it is null, the frameworks behave as they do without Chordal."""


def around(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Within a run, that method becomes `wrapper(run, method, self, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(self: object, /, *args: Any, **kwargs: Any) -> Any:
        if (run := current.get()) is None:
            return original(self, *args, **kwargs)
        return wrapper(run, original, self, *args, **kwargs)

    setattr(owner, name, method)
