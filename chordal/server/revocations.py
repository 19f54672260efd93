"""Ends the requests that are under way when their token or session ends, or the server stops."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from chordal.service.access import tokens
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.tokens import Credential
from chordal_schemas.errors import ChordalError

POLL_SECONDS = 1
"""For a revocation whose announcement was missed."""


class StoppingError(ChordalError):
    code = "server_stopping"


class Revocations:
    def __init__(self, cluster: ClusterHandle) -> None:
        self._cluster = cluster
        self._open: dict[asyncio.Timeout, Credential] = {}
        self._is_stopping = False

    @contextlib.asynccontextmanager
    async def while_valid(self, credential: Credential) -> AsyncIterator[None]:
        timeout = asyncio.timeout(None)
        try:
            async with timeout:
                self._open[timeout] = credential
                yield
        except TimeoutError:
            if timeout.expired() and self._is_stopping:
                raise StoppingError("The server is stopping. The job goes on. Try again.") from None
            if timeout.expired():
                raise tokens.refusal(credential) from None
            raise
        finally:
            self._open.pop(timeout, None)

    async def watch(self) -> None:
        store = await tokens.store(self._cluster)
        subscriptions = (await self._cluster.jobs()).connection.subscriptions
        with subscriptions.on((await store.ended([]))[1]) as announcements:
            while True:
                await announcements.wait_for_message(POLL_SECONDS)
                with contextlib.suppress(ChordalError):
                    if self._open:
                        self._end((await store.ended(set(self._open.values())))[0])

    def end_all(self, after: float) -> None:
        self._is_stopping = True
        for timeout in self._open:
            timeout.reschedule(asyncio.get_running_loop().time() + after)

    def _end(self, digests: set[str]) -> None:
        for timeout, credential in list(self._open.items()):
            if credential.digest in digests:
                del self._open[timeout]
                timeout.reschedule(0)
