"""Asks the Sentinels where the primary is. For use on one event loop."""

import asyncio
from dataclasses import dataclass
from typing import Any

import redis
import redis.asyncio

from chordal_cluster.store.redis.url import HANDSHAKE, LOGIN, Address, RedisUrl, shown

TIMEOUT = 1


class NoSentinel(redis.ConnectionError):
    """None answers, or none knows the name. Unlike a failover, this does not pass by itself."""


@dataclass(frozen=True)
class View:
    """What one Sentinel says."""

    primary: Address
    epoch: int
    """Each failover raises it."""
    replicas: dict[str, int | None]
    """The priority of each that it knows, by address. Null for one that is down."""
    sentinels: int
    is_promoting: bool
    """It has begun a failover, and may have promoted a replica that it does not name yet."""


class Sentinel:
    def __init__(self, address: Address, url: RedisUrl) -> None:
        self.address = address
        self.view: View | None = None
        self.error: Exception | None = None
        self.busy = asyncio.Lock()
        self._url = url
        self._login = url.sentinel_login
        self._connection = self._new_connection()

    def _new_connection(self) -> Any:
        kind: Any = redis.asyncio.SSLConnection if self._url.is_tls else redis.asyncio.Connection
        (host, port), tls = self.address, self._url.only("ssl_")
        return kind(host=host, port=port, socket_timeout=None, **HANDSHAKE, **tls, **self._login)

    async def refresh(self) -> None:
        name = self._url.name
        try:
            # In this order, so that a new epoch never comes with the old address.
            state, (host, port), listed = await self.ask(
                ("MASTER", name), ("GET-MASTER-ADDR-BY-NAME", name), ("REPLICAS", name)
            )
        except (redis.RedisError, OSError) as error:
            self.view, self.error = None, error
            return
        said = fields(state)
        promoting = said.get("failover-state") not in (None, "reconf_slaves", "update_config")
        replicas = {each["name"]: _priority(each) for each in map(fields, listed)}
        epoch, sentinels = int(said["config-epoch"]), int(said["num-other-sentinels"]) + 1
        self.view = View((host.decode(), int(port)), epoch, replicas, sentinels, promoting)
        self.error = None

    async def ask(self, *questions: tuple[str, ...]) -> list[Any]:
        async with self.busy:
            try:
                return await self._ask(questions)
            except redis.AuthenticationError:
                if self._login or "password" not in self._url.options:
                    raise
                # It has no login of its own in the URL, so it may share the servers'.
                self._login = self._url.only(*LOGIN)
                self._connection = self._new_connection()
                return await self._ask(questions)

    async def _ask(self, questions: tuple[tuple[str, ...], ...]) -> list[Any]:
        connection = self._connection
        try:
            async with asyncio.timeout(TIMEOUT):
                commands = [("SENTINEL", *each) for each in questions]
                await connection.send_packed_command(connection.pack_commands(commands))
                return [await connection.read_response() for _ in questions]
        except BaseException as error:
            await connection.disconnect(nowait=True)
            if isinstance(error, TimeoutError):
                raise redis.TimeoutError("it does not answer") from None
            raise

    async def disconnect(self) -> None:
        async with self.busy:
            await self._connection.disconnect(nowait=True)

    @property
    def complaint(self) -> str:
        text = str(self.error).rstrip(".")
        if "without any password configured" in text:
            text = "it has no password, so take sentinel_password out of the URL"
        elif isinstance(self.error, redis.AuthenticationError):
            text = "it refuses the login. Give its own as ?sentinel_password= in the URL"
        elif "No such master" in text:
            text = f'it knows no primary named "{self._url.name}"'
        elif text.startswith("unknown command"):
            text = "it is a Redis server, and no Sentinel"
        return f"Sentinel {shown(self.address)}: {text}"


class Sentinels:
    """What they last said is kept while none answers, since nothing can fail over without them."""

    def __init__(self, url: RedisUrl) -> None:
        self.all = [Sentinel(address, url) for address in url.sentinels]
        self.newest: View | None = None
        self.replicas: dict[str, int | None] = {}
        self._count = len(self.all)
        """Of all Sentinels, in the URL or not."""
        self._asking: set[asyncio.Task[None]] = set()

    async def refresh(self) -> int:
        """Ask them all, and return how many answered. Those that were silent are not awaited."""
        free = [each for each in self.all if not (each.error and each.busy.locked())]
        awaited = [each for each in free if not each.error] or free
        asks = {each: asyncio.create_task(each.refresh()) for each in free}
        for ask in asks.values():
            self._asking.add(ask)
            ask.add_done_callback(self._asking.discard)
        if awaited:
            await asyncio.wait([asks[each] for each in awaited])
        if views := [each.view for each in self.all if each.view]:
            self._learn(views)
        return sum(each.view is not None for each in awaited)

    def _learn(self, views: list[View]) -> None:
        self.newest = newest = max(views, key=lambda view: view.epoch)
        # One that has just been reset knows of no replica, and of no other Sentinel.
        if informed := [each for each in views if each.replicas and each.epoch == newest.epoch]:
            known = [pair for each in informed for pair in each.replicas.items()]
            self.replicas = dict(known) | {name: p for name, p in known if p is not None}
            self._count = max(len(self.all), *(each.sentinels for each in informed))

    async def primary(self) -> Address:
        await self.refresh()
        if self.newest is None:
            said = (each.complaint for each in self.all if each.error)
            raise NoSentinel(". ".join(said) or "No Sentinel answers")
        return self.newest.primary

    async def must_hold(self, primary: Address) -> tuple[int, str]:
        """How many replicas must have a write for the next primary to be among them, and why."""
        answered = await self.refresh()
        # A primary that is still alive keeps one replica for a moment after another has been
        # promoted, and all that it writes then is lost.
        promoting = any(each.view and each.view.is_promoting for each in self.all)
        if promoting or (self.newest and self.newest.primary != primary):
            return len(self.replicas), "a failover is under way"
        silent = f"a replica is missing, and {answered} of {self._count} Sentinels answer"
        if answered * 2 < len(self.all):
            return len(self.replicas), silent
        up = [priority for priority in self.replicas.values() if priority is not None]
        # Only the Sentinel that leads a failover knows of it at first.
        if answered < self._count:
            return len(up), silent
        # Sentinel goes by priority, and only then by which has more. 0 is never promoted.
        best = min(filter(None, up), default=None)
        passed_over = sum(each != best for each in up) if best else 0
        return passed_over + 1, "the replica that replica-priority would promote is missing"

    async def disconnect(self) -> None:
        await asyncio.gather(*(each.disconnect() for each in self.all))


def fields(flat: list[bytes]) -> dict[str, str]:
    words = [each.decode(errors="replace") for each in flat]
    return dict(zip(words[::2], words[1::2], strict=True))


def _priority(replica: dict[str, str]) -> int | None:
    return None if "s_down" in replica["flags"] else int(replica["slave-priority"])
