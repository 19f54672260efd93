"""Reads and writes Redis by plain commands, since the store's scripts know only one format."""

import asyncio
import contextlib
import itertools
import json
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import FormatError

log = logging.getLogger("chordal.migrations")
FORMAT_KEY = "chordal::format"
STEP_KEY = "chordal::migration"
"""The number of the migration that is under way."""
PAGE, TREES_AT_ONCE, JOURNALS_AT_ONCE = 500, 20, 50
Command = tuple[str | int, ...]
Hash = dict[str, str]
Entry = dict[str, Any]


@dataclass(frozen=True)
class Tree:
    """A top job with its sub-teams' jobs, by their keys. What Redis has lost is left out."""

    root: str
    jobs: dict[str, Hash]
    work: dict[str, Hash]
    requests: dict[str, Hash]
    journals: dict[str, list[Entry]]


def names_of(job: str) -> tuple[str, str]:
    """The team and id in the key of a job, or of its work."""
    _, team, _, id, *_ = job.split(":")
    return team, id


def split(work: str) -> tuple[str, int]:
    job, _, number = work.rpartition(":work:")
    return job, int(number)


@contextlib.contextmanager
def skipped_if_unreadable(root: str) -> Iterator[None]:
    """One job must not lock every other out. With no record of effects, it counts as damaged."""
    try:
        yield
    except (ValueError, LookupError, FormatError) as error:
        text = "Job %s cannot be read (%s), so it is left as damaged. Its keys are kept."
        log.warning(text, names_of(root)[1], type(error).__name__)


@dataclass(frozen=True)
class OldData:
    connection: Connection
    step: int | None = None
    """Its writes are dropped once this migration is over, as when another process was faster."""

    async def _run(self, commands: Iterable[Command], expected: Iterable[Command] = ()) -> Any:
        return await self.connection.run(
            "migrations/commands",
            commands=[[*map(str, each)] for each in commands],
            expected=[[*map(str, each)] for each in expected],
        )

    async def read(self, *commands: Command) -> list[Any]:
        """A reply that is missing or empty is falsy."""
        pages = [commands[n : n + PAGE] for n in range(0, len(commands), PAGE)]
        return [reply for page in pages for reply in await self._run(page)]

    async def write(self, *commands: Command, only_if: Command | None = None) -> None:
        """As one step. `only_if` is a reply, or "" for none, and the command that must give it."""
        is_under_way = (self.step, "GET", STEP_KEY) if self.step else None
        if commands:
            await self._run(commands, filter(None, (is_under_way, only_if)))

    async def rewrite_journals(self, tree: Tree, upgraded: Callable[[Entry], Entry]) -> None:
        """In Redis and in `tree`. Each entry keeps its position, by which others refer to it."""
        new = {key: [*map(upgraded, old)] for key, old in tree.journals.items()}
        changed = [key for key in new if new[key] != tree.journals[key]]
        for start in range(0, len(changed), JOURNALS_AT_ONCE):
            commands: list[Command] = []
            for key in changed[start : start + JOURNALS_AT_ONCE]:
                texts = (to_json(each).decode() for each in new[key])
                commands += [("DEL", key), *(("RPUSH", key, text) for text in texts)]
            await self.write(*commands)
        tree.journals.update(new)

    async def items(self, *command: str | int) -> list[str]:
        return list((await self.read(command))[0])

    async def pairs(self, *command: str | int) -> Hash:
        return _paired(await self.items(*command))

    async def hashes(self, keys: Iterable[str]) -> dict[str, Hash]:
        found = await self._each("HGETALL", keys)
        return {key: _paired(flat) for key, flat in found.items()}

    async def _each(self, name: str, keys: Iterable[str], *more: int) -> dict[str, list[str]]:
        keys = list(keys)
        commands: list[Command] = [(name, key, *more) for key in keys]
        replies = await self.read(*commands)
        return {key: reply for key, reply in zip(keys, replies, strict=True) if reply}

    async def scan(self, glob: str, pattern: str) -> list[re.Match[str]]:
        """A scope's name may hold anything, so `pattern` checks each key that `glob` finds."""
        cursor, found = None, set[str]()
        while cursor != "0":
            cursor, keys = await self.items("SCAN", cursor or 0, "MATCH", glob, "COUNT", 2000)
            found.update(keys)
        return [match for key in sorted(found) if (match := re.fullmatch(pattern, key, re.DOTALL))]

    async def teams(self) -> list[str]:
        return sorted(await self.items("SMEMBERS", "chordal::teams"))

    async def trees(self, prepare: Callable[[Tree], Awaitable[None]]) -> AsyncIterator[Tree]:
        """Each team's top jobs, oldest first. Several are prepared at once, to share an fsync."""
        for team in await self.teams():
            roots = []
            for start in itertools.count(0, PAGE):
                page = await self.items("ZRANGE", f"chordal:{team}:ids", start, start + PAGE - 1)
                if not (jobs := [each.partition(" ")[2] for each in page]):
                    break
                about = await self.read(*(("HMGET", job, "root", "created_at") for job in jobs))
                found = zip(jobs, about, strict=True)
                roots += [(int(created), job) for job, (root, created) in found if root == job]
            roots.sort()
            for start in range(0, len(roots), TREES_AT_ONCE):
                some = roots[start : start + TREES_AT_ONCE]
                trees = await asyncio.gather(*(self._prepared(root, prepare) for _, root in some))
                for tree in filter(None, trees):
                    yield tree

    async def _prepared(self, root: str, prepare: Callable[[Tree], Awaitable[None]]) -> Tree | None:
        with skipped_if_unreadable(root):
            if root in (tree := await self._tree(root)).jobs:
                await prepare(tree)
                return tree
        return None

    async def _tree(self, root: str) -> Tree:
        family, asked = await self.read(
            ("SMEMBERS", f"{root}:family"), ("SMEMBERS", f"{root}:requests")
        )
        jobs = await self.hashes([root, *sorted(family)])
        jobs = {key: job for key, job in jobs.items() if "setting" in job}
        work = await self.hashes(
            f"{key}:work:{number}"
            for key, job in jobs.items()
            for number in range(int(job.get("size", 0)) + 1)
        )
        work = {key: each for key, each in work.items() if "worker" in each}
        requests = await self.hashes(sorted(asked))
        requests = {key: each for key, each in requests.items() if each.get("work") in work}
        lists = [*(f"{key}:journal" for key in work), *(f"{key}:reflection" for key in jobs)]
        texts = await self._each("LRANGE", lists, 0, -1)
        journals = {key: [*map(json.loads, each)] for key, each in texts.items()}
        return Tree(root, jobs, work, requests, journals)


def _paired(flat: list[str]) -> Hash:
    return dict(zip(flat[::2], flat[1::2], strict=True))
