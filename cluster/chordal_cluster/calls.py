"""Calls a team's own functions, sync or async, without blocking the store's loop."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chordal_cluster import loops, team_code

log = logging.getLogger("chordal")


class CodeFailed(Exception):
    """Team code raised, or its process failed. The message is fit to show."""


async def call(folder: Path, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    def failure(error: BaseException) -> CodeFailed:
        log.info("Team code raised:", exc_info=error)
        return CodeFailed(team_code.describe(error, folder))

    # Each catches everything: a SystemExit that reached an event loop would end it.
    def blocking() -> Any:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            raise failure(error) from None

    async def awaiting(start: Callable[[], Any]) -> Any:
        try:
            return await start()
        except BaseException as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            raise failure(error) from None

    if inspect.iscoroutinefunction(function):
        start: Callable[[], Any] = functools.partial(function, *args, **kwargs)
    else:
        result = await loops.in_thread(blocking)
        if not inspect.isawaitable(result):
            return result
        start = lambda: result  # noqa: E731
    return await asyncio.wrap_future(loops.team.start(awaiting(start)))
