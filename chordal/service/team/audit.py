"""Reads the audit log."""

import re
import sys
from datetime import date
from typing import get_args

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store import audit
from chordal_cluster.store.rows import EPOCH
from chordal_schemas.access import Page
from chordal_schemas.audit import Action, AuditEntry
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip, suggestion

DAY_MS = 86_400_000


async def page(
    cluster: ClusterHandle,
    most: int,
    cursor: str | None,
    since: str | date | None,
    until: str | date | None,
    scope: str | None,
    action: str | None,
    newest_first: bool = False,
) -> Page[AuditEntry]:
    if action not in (None, *(known := get_args(Action))):
        hint = suggestion(str(action), known)
        raise InputError(f'"{clip(str(action), 40)}" is not an action. {hint}')
    if cursor is not None and not re.fullmatch(r"[0-9]{1,9}", cursor):
        raise InputError("The cursor should be the `next` of the page before.")
    first, last = ((day - EPOCH.date()).days for day in arguments.days(since, until))
    times = max(first, 0) * DAY_MS, (last + 1) * DAY_MS
    query = audit.Query(*times, arguments.name("scope", scope), action, newest_first)
    return await audit.page(
        await cluster.connection(), await cluster.one_team(), query, most, cursor
    )


async def entries(
    cluster: ClusterHandle,
    *,
    since: str | date | None = None,
    until: str | date | None = None,
    scope: str | None = None,
    action: str | None = None,
) -> list[AuditEntry]:
    """Each verdict, token, budget change, deletion and erasure, oldest first. Both days count."""
    return (await page(cluster, sys.maxsize, None, since, until, scope, action)).items
