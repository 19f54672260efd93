"""From format 1, which kept a sub-team's memory, index and queues under its bare name.

They are now under `TEAM/SUB-TEAM`, and a cached result is under its top team and scope.
"""

import functools
import json
from collections import defaultdict
from collections.abc import Iterator

from chordal_cluster import fingerprint
from chordal_cluster.store import ids
from chordal_cluster.store.migrations.old_data import Command, Entry, OldData, Tree, names_of, split

OUTPUT_CAP = 8192
"""Format 1 did not record a reply's cap. This was its default."""


async def run(data: OldData) -> None:
    cached = await _cached_by_output(data)
    makers: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
    homes = await _homes_by_sub_team(data)
    async for tree in data.trees(functools.partial(_upgrade_job, data)):
        home = names_of(tree.root)[0]
        scope_id = ids.of_scope(home, tree.jobs[tree.root].get("scope"))
        for team, _ in map(names_of, tree.jobs):
            homes[team] |= {home} - {team}
        for key, work in tree.work.items() if cached else ():
            output = names_of(key)[0], fingerprint.digest(json.loads(work.get("output", "null")))
            if output in cached:
                makers[output].add((home, scope_id))
    await _move_cache(data, cached, makers)
    await _move_indexes(data, homes)


async def _upgrade_job(data: OldData, tree: Tree) -> None:
    await data.rewrite_journals(tree, _upgraded)
    await data.write(*_counts(tree), *_queues(tree))
    home = names_of(tree.root)[0]
    for key, job in tree.jobs.items():
        if names_of(key)[0] != home:
            await _move_episode(data, key, home, job.get("scope"))


def _upgraded(entry: Entry) -> Entry:
    if entry["kind"] == "draft":  # A copy of a plan that waited for approval. Nothing needs it.
        return {"kind": "trim", "kept": {}}
    return {"max_output_tokens": OUTPUT_CAP} | entry if entry["kind"] == "reply" else entry


def _counts(tree: Tree) -> Iterator[Command]:
    """Those by which a job knows that Redis has lost one of its keys, and a request's worker."""
    for key, work in tree.work.items():
        if (length := len(tree.journals.get(f"{key}:journal", ()))) > int(work.get("entries", 0)):
            yield "HSET", key, "entries", length
    if len(tree.requests) > int(tree.jobs[tree.root].get("asks", 0)):
        yield "HSET", tree.root, "asks", len(tree.requests)
    for key, request in tree.requests.items():
        if "worker" not in request:
            yield "HSET", key, "worker", tree.work[request["work"]]["worker"]


def _queues(tree: Tree) -> Iterator[Command]:
    """The reconciler sends again what was on them."""
    for key, work in tree.work.items():
        if split(key)[0] != tree.root and "/" not in work.get("queue", "/"):
            yield "DEL", work["queue"]


async def _move_episode(data: OldData, job: str, home: str, scope: str | None) -> None:
    listing = f"{names_of(job)[0]}:episodes" + (f":{scope}" if scope else "")
    [ended] = await data.read(("ZSCORE", f"chordal:{listing}", job))
    if ended:
        moved = "ZADD", f"chordal:{home}/{listing}", ended, job
        await data.write(moved, ("ZREM", f"chordal:{listing}", job))


async def _cached_by_output(data: OldData) -> dict[tuple[str, str], list[str]]:
    """The ids of the cache's entries, by their team and a digest of their output."""
    found = defaultdict(list)
    for key in await data.scan("chordal:*:cache:*", r"chordal:([^:]+):cache:(\w+)"):
        if entry := (await data.read(("GET", key[0])))[0]:
            found[key[1], fingerprint.digest(json.loads(entry)["output"])].append(key[2])
    return dict(found)


async def _move_cache(
    data: OldData,
    cached: dict[tuple[str, str], list[str]],
    makers: dict[tuple[str, str], set[tuple[str, str]]],
) -> None:
    """An entry does not tell its scope. It is kept if the jobs that gave its output all agree."""
    for (team, output), entries in cached.items():
        owners = makers[team, output] if len(makers[team, output]) == 1 else ()
        for id in entries:
            old = f"chordal:{team}:cache:{id}"
            new = (f"chordal:{home}:cached:{scope_id}:{team}:{id}" for home, scope_id in owners)
            await data.write(*(("COPY", old, each) for each in new), ("DEL", old))


async def _homes_by_sub_team(data: OldData) -> dict[str, set[str]]:
    """As far as the rosters of format 2's processes tell."""
    homes = defaultdict(set)
    for home in await data.teams():
        for role in await data.items("HKEYS", f"chordal:{home}:roles"):
            if role.startswith(f"{home}/") and role.endswith(".supervisor"):
                homes[role.removeprefix(f"{home}/").removesuffix(".supervisor")].add(home)
    return homes


async def _move_indexes(data: OldData, homes: dict[str, set[str]]) -> None:
    """Every team of a name read one index, until format 2 made the first to change it its owner.

    A top team that so lost its index kept its next one as `TEAM/TEAM`.
    """
    teams = await data.teams()
    heads = await data.scan("chordal:*:knowledge:head*", r"chordal:([^:]+):knowledge:head(::.*)?")
    for head in sorted(heads, key=lambda each: "/" in each[1]):
        name, scope = head[1], head[2] or ""
        home, _, sub_team = name.partition("/")
        [(owner, mark)] = await data.read(("HMGET", head[0], "owner", "mark"))
        if home == sub_team or (not sub_team and owner and owner != name):
            await _copy_index(data, name, scope, mark, [owner], remove=True)
        elif not sub_team and not owner and homes[name]:
            # A sub-team whose folder is not in its team's still reads the bare name. But `erase`
            # would not find a scope's index there.
            readers = [f"{each}/{name}" for each in homes[name]]
            await _copy_index(data, name, scope, mark, readers, bool(scope) and name not in teams)


async def _copy_index(
    data: OldData, name: str, scope: str, mark: str, readers: list[str], remove: bool
) -> None:
    def key(team: str, part: str) -> str:
        return f"chordal:{team}:knowledge:{part}{scope}"

    parts = ["head", "models", "files", "changes", "marks"]
    for file in map(json.loads, await data.items("HVALS", key(name, "files"))):
        parts += (f"part:{file['version']}:{number}" for number in range(file["parts"]))
    commands: list[Command] = []
    for reader in readers:
        if not (await data.read(("EXISTS", key(reader, "head"))))[0]:
            commands += (("COPY", key(name, each), key(reader, each)) for each in parts)
    commands += (("UNLINK", key(name, each)) for each in parts if remove)
    await data.write(*commands, only_if=(mark, "HGET", key(name, "head"), "mark"))
