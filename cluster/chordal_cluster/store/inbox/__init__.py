"""A team's open requests: a page of them, their number, and what helps a person to decide one."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from chordal_cluster.store import effects, requests, rows
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.access import Page
from chordal_schemas.job import Effect, Request, RequestKind

PAGE = 200
AS_SHOWN = re.compile(r"[€$£](?=\d)|(?<=\d)(?:\.00|(\.\d)0)(?!\S)")


@dataclass(frozen=True)
class Filter:
    scope: str | None = None
    job: str | None = None
    """A top job."""
    worker: str | None = None
    group: str | None = None
    kind: RequestKind | None = None
    action: str | None = None
    """The tool, or else the worker."""
    search: str | None = None
    """Words of its arguments or else its text, and of its scope, action and ids."""
    approver_of: Sequence[str] | None = None
    """Only what an approver of these groups may see."""


@dataclass(frozen=True)
class Surroundings:
    goal: str
    """The start of the top job's."""
    thread: str | None
    speaker: str | None
    attachments: list[str]
    workspace: str | None
    """The blob that lists the files which the asking job started with."""
    files: list[str]
    input: Any
    """Both are the asking subtask's."""
    effects: list[Effect]


def _as_stored(search: str | None) -> str:
    """A card shows the argument 137.5 as €137.50."""
    return AS_SHOWN.sub(r"\1", search or "")


@dataclass(frozen=True)
class Inbox:
    connection: Connection
    team: str
    wanted: Filter = field(default_factory=Filter)

    async def _read(self, cursor: str | None, **how: Any) -> rows.Row:
        wanted = vars(self.wanted) | {"search": rows.words(_as_stored(self.wanted.search))}
        asked: rows.Row = {"team": self.team, "filter": wanted, "cursor": cursor}
        return dict(await self.connection.run("inbox/read", **asked, **how))

    async def page(self, most: int = sys.maxsize, cursor: str | None = None) -> Page[Request]:
        """Oldest first."""
        found: list[Request] = []
        while True:
            part = await self._read(cursor, most=min(most - len(found), PAGE))
            found += map(requests.parse, part["found"])
            cursor = part.get("cursor")
            if cursor is None or (len(found) == most and "has_more" in part):
                return Page(items=found, next=cursor)

    async def tally(self, enough: int = sys.maxsize) -> Counter[tuple[str, str]]:
        """By kind and action. It may stop once it has counted `enough`."""
        counts, cursor = Counter[tuple[str, str]](), None
        while True:
            part = await self._read(cursor, tally=True)
            counts.update({name.partition(" ")[::2]: n for name, n in dict(part["counts"]).items()})
            if (cursor := part.get("cursor")) is None or counts.total() >= enough:
                return counts

    async def count(self, enough: int) -> int:
        """At most `enough`."""
        is_all = self.wanted == Filter()
        known = await self.connection.run("inbox/count", team=self.team) if is_all else None
        return min((await self.tally(enough)).total() if known is None else known, enough)

    async def surroundings(self, ids: Sequence[str]) -> list[Surroundings]:
        """An approver gets only the effects of the tool that a request is about."""
        asked: rows.Row = {"requests": ids, "only_alike": self.wanted.approver_of is not None}
        return [
            Surroundings(
                row.get("goal", ""),
                row.get("thread"),
                row.get("speaker"),
                rows.loads(row.get("attachments"), []),
                row.get("workspace"),
                list(row.get("files", ())),
                rows.loads(row.get("input")),
                [effects.parse(each).shown for each in row.get("effects", ())],
            )
            for row in map(
                dict, await self.connection.run("inbox/surroundings", team=self.team, **asked)
            )
        ]
