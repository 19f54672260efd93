"""Gives each receiver slots of its own, so that one which hangs holds up no other."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from chordal_supervisor.notices import retries

SLOW_SECONDS = 3


class Receiver:
    def __init__(self, slots: int) -> None:
        self._slots = asyncio.Semaphore(slots)
        self._trouble: Exception | None = None
        """Its latest failure that the next notice would meet too."""

    async def tell(self, send: Callable[[], Awaitable[None]]) -> None:
        """Those that waited behind such a failure share it, and so are tried again later."""
        before = self._trouble
        async with self._slots:
            if self._trouble and self._trouble is not before:
                raise self._trouble.with_traceback(None)
            began = time.monotonic()
            try:
                await send()
            except Exception as error:
                if time.monotonic() - began > SLOW_SECONDS or retries.wants_no_more(error):
                    self._trouble = error
                raise
