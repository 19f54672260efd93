"""What `doctor` checks of Redis: its ACL, persistence, replicas and Sentinels."""

import asyncio
from collections.abc import Iterator
from typing import Any, Literal

import redis
import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from chordal_cluster.store.redis import primary
from chordal_cluster.store.redis.connection import FULLEST, Connection
from chordal_cluster.store.redis.persistence import ON_A_SERVICE, Facts
from chordal_cluster.store.redis.sentinels import Sentinel, fields
from chordal_cluster.store.redis.url import HANDSHAKE, LOGIN, Address, shown
from chordal_schemas.errors import RedisUnavailableError
from chordal_schemas.text import counted

Line = tuple[Literal["ok", "warning", "error"], str]
SLOW_FAILOVER_MS = 10_000


def of_primary(facts: Facts, where: str, awaited_replicas: int) -> Iterator[Line]:
    info = facts.info
    name = "Valkey" if "valkey_version" in info else "Redis"
    version = info.get("valkey_version") or info.get("redis_version")
    yield "ok", f"{name} {version} answers at {where}." if version else f"Redis answers at {where}."
    if refusal := facts.refusal(awaited_replicas):
        yield "error", f"Processes and `submit` refuse this Redis. {refusal}"
    else:
        yield from (("warning", each) for each in _risks(facts, "It"))
    if 0 < info.get("maxmemory", 0) * FULLEST < info.get("used_memory", 0):
        yield "warning", "Its memory is nearly full, so new jobs are refused. Delete old ones."


def _risks(facts: Facts, subject: str) -> Iterator[str]:
    yield from filter(None, [facts.eviction(subject), loss := facts.crash_loss(subject)])
    if not facts.info and not facts.config:
        unseen = "its eviction and persistence"
        yield f"{subject} gives no INFO or CONFIG, so doctor could not see {unseen}. {ON_A_SERVICE}"
    elif facts.appends is None:
        text = f"{subject} leaves persistence out of INFO, so doctor could not see it."
        yield f"{text} {ON_A_SERVICE}"
    elif not loss and "appendfsync" not in facts.config:
        text = f"{subject} does not allow CONFIG, so doctor could not see appendfsync."
        yield f"{text} Make sure that it is always."


async def answering_replicas(connection: Connection, facts: Facts) -> int:
    """Where INFO lists none, it still looks for a spare."""
    most = max(connection.replication.needed + 1, len(facts.replicas))
    return await connection.count_replicas(most)


async def of_replicas(connection: Connection, facts: Facts) -> list[Line]:
    needed, addresses = connection.replication.needed, facts.replicas
    if not needed:
        text = "No write waits for a replica, so a failover can lose steps and repeat them."
        unawaited = addresses or connection.primary.sentinels
        return [("warning", f"{text} Set CHORDAL_REDIS_REPLICAS=1.")] if unawaited else []
    try:
        holding = await answering_replicas(connection, facts)
    except RedisUnavailableError as error:
        return [("error", str(error))]
    state = f"{counted(holding, 'replica')} answered, and each write waits for {needed}."
    lines: list[Line] = []
    if reason := await connection.why_work_waits():
        lines.append(("error", reason))
    elif holding <= needed:
        lines.append(("warning", f"{state} If one more server fails, work waits. Add a replica."))
    else:
        lines.append(("ok", state))
    if holding and not addresses:
        text = "Redis does not list its replicas, so doctor could not see their persistence."
        lines.append(("warning", text))
    of_each = await asyncio.gather(*(_facts_at(connection, each) for each in addresses))
    for address, its in zip(addresses, of_each, strict=True):
        lines += [("warning", each) for each in _risks(its, f"Replica {shown(address)}")]
    return lines


async def _facts_at(connection: Connection, address: Address) -> Facts:
    url = connection.primary.url
    kept = url.only(*LOGIN, "ssl_")
    limits = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": Retry(NoBackoff(), 0)}
    options: dict[str, Any] = {"host": address[0], "port": address[1], **limits, **kept}
    async with redis.asyncio.Redis(ssl=url.is_tls, **HANDSHAKE, **options) as client:
        return await Facts.of(client)


async def of_sentinels(connection: Connection) -> list[Line]:
    if (sentinels := connection.primary.sentinels) is None:
        return []

    async def examine() -> list[Line]:
        await asyncio.gather(*(each.refresh() for each in sentinels.all))
        lines: list[Line] = [("warning", f"{e.complaint}.") for e in sentinels.all if e.error]
        if answering := [each for each in sentinels.all if each.view]:
            name = connection.primary.url.name
            newest = max(answering, key=lambda each: each.view.epoch if each.view else 0)
            lines += await _quorum(newest, name, len(sentinels.all))
        return lines

    return await primary.on_its_loop(examine())


async def _quorum(sentinel: Sentinel, name: str, listed: int) -> list[Line]:
    try:
        state, others = await sentinel.ask(("MASTER", name), ("SENTINELS", name))
    except (redis.RedisError, OSError) as error:
        return [("warning", f"Doctor could not see the Sentinels' quorum: {error}")]
    said, flags = fields(state), [fields(each)["flags"] for each in others]
    known, up = len(flags) + 1, sum("s_down" not in each for each in flags) + 1
    # A failover takes the quorum to call the primary down, and a majority to elect its leader.
    needed = max(int(said["quorum"]), known // 2 + 1)
    text = f"{up} of {counted(known, 'Sentinel')} are in touch, and a failover takes {needed}."
    lines: list[Line] = [("ok", f"The primary is {shown((said['ip'], int(said['port'])))}.")]
    if up < needed:
        lines.append(("error", f"{text} If the primary fails, no replica takes its place."))
    elif up == needed:
        lines.append(("warning", f"{text} None is spare. Run three, on separate machines."))
    else:
        lines.append(("ok", text))
    if listed < up:
        text = f"The URL lists {listed} of the {up} Sentinels."
        lines.append(("warning", f"{text} List them all, or work waits whenever a replica lags."))
    if (wait := int(said["down-after-milliseconds"])) > SLOW_FAILOVER_MS:
        text = f"The Sentinels wait {wait / 1000:g} s before a failover, and so does all work."
        lines.append(("warning", f"{text} Lower down-after-milliseconds."))
    return lines
