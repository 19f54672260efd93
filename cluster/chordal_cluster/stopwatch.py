"""Times an attempt. Waiting for Redis, a rate limit or the budget is not the attempt's own time."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class Stopwatch:
    def __init__(self, used: float) -> None:
        self._used = used
        self._since = time.monotonic()
        self._stops = 0
        self._limit: tuple[asyncio.Timeout, float] | None = None

    @property
    def used(self) -> float:
        return self._used + (0 if self._stops else time.monotonic() - self._since)

    @asynccontextmanager
    async def limit(self, seconds: float) -> AsyncIterator[None]:
        """Raises `TimeoutError` once the attempt has used `seconds` in all."""
        async with asyncio.timeout(seconds - self.used) as timeout:
            self._limit = timeout, seconds
            try:
                yield
            finally:
                self._limit = None

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._change(self.used, stops=1)
        try:
            yield
        finally:
            self._change(self.used, stops=-1)

    def turn_back(self, used: float) -> None:
        self._change(used, stops=0)

    def _change(self, used: float, stops: int) -> None:
        self._used, self._since = used, time.monotonic()
        self._stops += stops
        if self._limit and not self._limit[0].expired():
            timeout, seconds = self._limit
            deadline = asyncio.get_running_loop().time() + seconds - used
            timeout.reschedule(None if self._stops else deadline)
