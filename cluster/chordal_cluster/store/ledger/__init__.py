"""Reads the ledger, from the fewest rows that answer a question. See lib/ledger.lua."""

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from chordal_cluster.store import rows
from chordal_cluster.store.fields import USAGE
from chordal_cluster.store.pages import pages
from chordal_cluster.store.redis.connection import Connection

KEYS = ("scope", "model", "worker", "day")
FIRST_DAY = rows.EPOCH.date()


@functools.cache
def _date(day: str) -> date:
    return FIRST_DAY + timedelta(int(day))


def _month(day: str) -> str:
    return f"m{(_date(day).year - FIRST_DAY.year) * 12 + _date(day).month - 1}"


@dataclass(frozen=True)
class Ledger:
    connection: Connection
    team: str

    async def usage(
        self, by: Sequence[str], since: date, until: date, scope: str | None
    ) -> list[dict[str, Any]]:
        """A row for each value of the `KEYS` in `by`, in their order. Both days count."""
        found = await self.connection.run("ledger/days", team=self.team, scope=scope)
        if scope is not None and "account" not in found:
            return []
        days = sorted(found["days"], key=int)
        wanted = {day for day in days if since <= _date(day) <= until}
        is_by_scope = scope is not None or "scope" in by
        key_of = operator.itemgetter(*map(KEYS.index, by), -1, -1)  # So that it gives a tuple.
        sums: defaultdict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0] * len(USAGE))
        for parts, day in _parts(days, wanted, is_by_scope, "day" in by):
            # A name's rows are added column by column, which is faster.
            alike: defaultdict[str, list[str]] = defaultdict(list)
            for part in parts:
                for name, row in (await self._rows(part, found.get("account"))).items():
                    alike[name].append(row)
            for name, its_rows in alike.items():
                first, worker, model = name.split(" ", 2)
                if is_by_scope or first in wanted:
                    total = sums[
                        key_of((first, model, worker, day if is_by_scope else first, None))
                    ]
                    columns = itertools.zip_longest(*map(str.split, its_rows), fillvalue="0")
                    for place, column in enumerate(columns):
                        total[place] += sum(map(int, column))
        return await self._named(by, sums)

    async def _rows(self, part: str, account: str | None) -> dict[str, str]:
        """By name, since a scan may give a row twice."""
        asked = {"team": self.team, "part": part, "match": f"{account} *" if account else "*"}
        lines = "\n".join(await self.connection.scan("ledger/read", **asked)).split("\n")
        return dict(zip(lines[::2], lines[1::2], strict=False))

    async def _named(
        self, by: Sequence[str], sums: dict[tuple[Any, ...], list[int]]
    ) -> list[dict[str, Any]]:
        scopes: dict[str, str] = {}
        for page in pages([*{key[by.index("scope")] for key in sums}] if "scope" in by else []):
            scopes |= await self.connection.run("ledger/scopes", team=self.team, accounts=page)
        found = []
        for key, total in sums.items():
            row = dict(zip(by, key, strict=False))
            row |= {"scope": scopes.get(row["scope"])} if "scope" in row else {}
            row |= {"day": _date(row["day"]).isoformat()} if "day" in row else {}
            row |= {"model": None} if row.get("model") == "" else {}
            found.append(row | dict(rows.usage(dict(zip(USAGE, total, strict=True)))))
        return sorted(found, key=lambda row: [row[each] or "" for each in by])


def _parts(
    days: Sequence[str], wanted: set[str], is_by_scope: bool, is_by_day: bool
) -> Iterator[tuple[list[str], str | None]]:
    """The parts of the ledger to add up together, with their day if rows are wanted by day."""
    for month, group in itertools.groupby(days, _month):
        its_days = list(group)
        if not (chosen := [day for day in its_days if day in wanted]):
            continue
        if not is_by_scope:
            yield [f"{month}:days"], None
        elif is_by_day:
            yield from (([day], day) for day in chosen)
        else:
            yield [month] if chosen == its_days else chosen, None
