"""/healthz: whether the server can reach Redis."""

import asyncio

from fastapi import APIRouter, Request

from chordal.server.bodies import Bodies
from chordal.service.access import tokens
from chordal.service.cluster_handle import ClusterHandle

router = APIRouter(tags=["team"])
BUSY_SECONDS = 0.1


class Health:
    def __init__(self, cluster: ClusterHandle, bodies: Bodies) -> None:
        self._cluster, self._bodies = cluster, bodies
        self._look: asyncio.Task[Exception | None] | None = None
        self._trouble: Exception | None = None

    async def check(self) -> None:
        """A look can be queued behind a large upload. The last one's outcome then stands."""
        if self._look is None or self._look.done():
            self._look = asyncio.create_task(self._look_at_redis())
        look = self._look
        await asyncio.wait([look], timeout=BUSY_SECONDS)
        if trouble := self._trouble if self._bodies.is_busy else await asyncio.shield(look):
            raise trouble.with_traceback(None)

    async def _look_at_redis(self) -> Exception | None:
        try:
            await (await tokens.store(self._cluster)).ended([])
            self._trouble = None
        except Exception as error:
            self._trouble = error
        return self._trouble


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def check_health(request: Request) -> dict[str, bool]:
    """200 while the server can reach Redis, and else 503."""
    await request.app.state.health.check()
    return {"ok": True}
