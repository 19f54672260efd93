"""Brings stored data up to the current format. No code outside this folder knows an older one.

`format_N.py` turns format N - 1 into N. It may be killed at any point, or run in several processes
at once, so each of its writes must be safe to repeat.
"""

import asyncio
import importlib
import json
import time

from chordal_cluster.store.migrations import local_data
from chordal_cluster.store.migrations.old_data import FORMAT_KEY, STEP_KEY, OldData
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.redis.scripts import FORMAT
from chordal_schemas.errors import OldFormatError
from chordal_schemas.operations import Migrated
from chordal_schemas.text import listed

UNDER_WAY = str(FORMAT - 0.5)
"""Stands in for the format meanwhile, so that both older and current scripts refuse to run."""
LONGEST_WAIT = 15
"""Seconds for which it waits to see whether an older process renews its lease."""


async def run(connection: Connection) -> Migrated:
    """Raises if an older process is alive. Costs one read if there is nothing to do."""
    data = OldData(connection)
    [stored] = await data.read(("GET", FORMAT_KEY))
    was = int(float(stored or FORMAT))
    while stored != str(FORMAT):
        if stored == UNDER_WAY:
            await _next_step(data)
        else:
            await _refuse_if_older_alive(data)
            await _begin(data, stored)
        [stored] = await data.read(("GET", FORMAT_KEY))
    local_data.drop_folders_of_no_scope()
    return Migrated(was=was, format=FORMAT)


async def _begin(data: OldData, stored: str | None) -> None:
    unchanged = stored or "", "GET", FORMAT_KEY
    if not stored:
        await data.write(("SET", FORMAT_KEY, FORMAT), only_if=unchanged)
        return
    # Format 2 had no migration, and left format 1's data as it was.
    done = 1 if float(stored) < 3 else int(float(stored))
    begin = ("SET", FORMAT_KEY, UNDER_WAY), ("SET", STEP_KEY, done + 1, "NX")
    await data.write(*begin, only_if=unchanged)


async def _next_step(data: OldData) -> None:
    [stored] = await data.read(("GET", STEP_KEY))
    if not stored:  # Another process has just finished, or Redis has lost the key.
        await _begin(data, UNDER_WAY)
        return
    step = OldData(data.connection, number := int(stored))
    await importlib.import_module(f"{__name__}.format_{number}").run(step)
    if number < FORMAT:
        await step.write(("SET", STEP_KEY, number + 1))
    else:
        await step.write(("DEL", STEP_KEY), ("SET", FORMAT_KEY, FORMAT))


async def _refuse_if_older_alive(data: OldData) -> None:
    """One that was killed keeps its lease for some seconds, but only a living one renews it."""
    first = leases = await _older_processes(data)
    deadline = time.monotonic() + LONGEST_WAIT
    while leases and leases.items() <= first.items() and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
        leases = await _older_processes(data)
    if leases:
        raise OldFormatError(
            f"Cannot migrate this Redis to format {FORMAT} while an older Chordal runs on it: "
            f"{listed(sorted(leases))}. Stop each with SIGTERM, or with `chordal down` if `up` "
            "started it, and try again. Nothing was changed."
        )


async def _older_processes(data: OldData) -> dict[str, str]:
    """When each one's lease expires, for those whose lease holds."""
    [(seconds, _)] = await data.read(("TIME",))
    holding = f"{seconds}000", "+inf", "BYSCORE", "WITHSCORES"
    leases = await data.pairs("ZRANGE", "chordal::processes", *holding)
    cards = await data.read(*(("HGET", f"chordal::process:{id}", "card") for id in leases))
    return {
        f"{card['id']} (pid {card['pid']})": leases[card["id"]]
        for card in map(json.loads, filter(None, cards))
        if card.get("format", 0) < FORMAT
    }
