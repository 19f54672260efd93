"""From format 2: starts the ledger with the jobs that are still stored."""

from collections import Counter, defaultdict

from chordal_cluster.store.fields import USAGE
from chordal_cluster.store.migrations.old_data import Hash, OldData, Tree, names_of, split
from chordal_cluster.store.rows import Row

DAY_MS = 86_400_000


async def drop_old_lines(data: OldData) -> None:
    """They were sorted sets of work. That work is sent again."""
    for gate in await data.items("SMEMBERS", "chordal::lines"):
        await data.write(("DEL", f"chordal::model:{gate}:line"), ("SREM", "chordal::lines", gate))


async def enter(data: OldData, tree: Tree) -> None:
    team, id = names_of(tree.root)
    await data.connection.run(
        "migrations/format_3_accounts", team=team, root=id, bills=_bills(tree)
    )


def _used(stored: Hash) -> Counter[str]:
    return Counter({name: int(stored[name]) for name in USAGE if name in stored})


def _bills(tree: Tree) -> list[Row]:
    """Usage was kept by subtask. So it counts on its first day, and for its model if it had one."""
    own = {key: _used(work) for key, work in tree.work.items()}
    for child in tree.jobs.values():
        own.get(child.get("parent", ""), Counter()).subtract(_used(child))
    sums: defaultdict[tuple[str, str, int], Counter[str]] = defaultdict(Counter)
    for key, used in own.items():
        if any(used.values()):
            work, job = tree.work[key], split(key)[0]
            team = "" if names_of(job)[0] == names_of(tree.root)[0] else f"{names_of(job)[0]}."
            journal = tree.journals.get(f"{key}:journal", ())
            models = {each["model"] for each in journal if each["kind"] == "reply"}
            day = int(work.get("started_at", tree.jobs[job]["created_at"])) // DAY_MS
            sums[team + work["worker"], models.pop() if len(models) == 1 else "", day].update(used)
    return [
        {"worker": worker, "model": model, "at": day * DAY_MS, "usage": dict(used)}
        for (worker, model, day), used in sums.items()
    ]
