"""Reads the ledger: what model calls have used, whether or not their jobs still exist."""

import asyncio
from collections.abc import Sequence
from datetime import date
from typing import IO, Any

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.ledger import KEYS, Ledger
from chordal_schemas.errors import InputError
from chordal_schemas.job import Usage
from chordal_schemas.text import clip, suggestion

Rows = list[dict[str, Any]]


def keys(by: str | Sequence[str]) -> list[str]:
    named = [str(each).strip().lower() for each in (by.split(",") if isinstance(by, str) else by)]
    for name in named:
        if name not in KEYS:
            hint = suggestion(name, KEYS)
            raise InputError(f'Usage cannot be grouped by "{clip(name, 40)}". {hint}')
    return list(dict.fromkeys(named))


async def rows(
    cluster: ClusterHandle,
    by: str | Sequence[str],
    since: str | date | None,
    until: str | date | None,
    scope: str | None,
) -> Rows:
    asked = keys(by), *arguments.days(since, until), arguments.name("scope", scope)
    return await Ledger(await cluster.connection(), await cluster.one_team()).usage(*asked)


async def write(found: Rows, by: str | Sequence[str], kind: str, file: IO[bytes]) -> None:
    from chordal_cluster.tables import export

    columns = [*keys(by), *Usage.model_fields]
    await asyncio.to_thread(export.write, kind, columns, ([*e.values()] for e in found), file)
