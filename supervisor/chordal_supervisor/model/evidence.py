"""What a subtask really did: its last commands, what its check printed, and its diff."""

from chordal_cluster import event_loops
from chordal_cluster.repository import commits
from chordal_cluster.store.rows import StoredSubtask
from chordal_cluster.store.tool_history import ToolHistory
from chordal_cluster.workspace import three_way, tree
from chordal_schemas.journal import Call, Checked, Entry, Opening, Result
from chordal_schemas.text import clip, counted, excerpt, listed, valid_text
from chordal_supervisor.supervisor import Supervisor

SIZE = 24_000
MOST_SUBTASKS = 24
MOST_FOR_ONE = 8000
SAMPLES = 3
DATA = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
LAST_COMMANDS = 3
MOST_FILES = 30
LARGEST_FILE = 500_000


async def of(supervisor: Supervisor, subtasks: list[StoredSubtask]) -> dict[str, str]:
    """By id, for as many of the first as there is room for."""
    having = [each for each in subtasks if _may_have_some(supervisor, each)]
    size = min(SIZE // max(len(having[:MOST_SUBTASKS]), 1), MOST_FOR_ONE)
    # Of very many, a few that are done stand for the rest.
    done = [each for each in having if each.shown.state == "done"]
    unshown = {each.number for each in done[SAMPLES:]} if done[MOST_SUBTASKS:] else set()
    having = [each for each in having if each.number not in unshown][:MOST_SUBTASKS]
    return {each.shown.id: await _of_one(supervisor, each, size) for each in having}


def _may_have_some(supervisor: Supervisor, subtask: StoredSubtask) -> bool:
    worker = subtask.shown.worker
    if subtask.private or not subtask.shown.attempts or not supervisor.team.shows_evidence(worker):
        return False
    spec = supervisor.team.spec.workers[worker]
    return bool(subtask.changes or subtask.partial or spec.check or spec.has_bash)


async def _of_one(supervisor: Supervisor, subtask: StoredSubtask, size: int) -> str:
    journal = await supervisor.jobs.journal(supervisor.job.ref, subtask.number)
    # The calls of a team's own tool are never shown, whatever its name.
    has_bash = supervisor.team.spec.workers[subtask.shown.worker].has_bash
    commands = _commands(journal) if has_bash else []
    parts = []
    if commands:
        last = commands[-LAST_COMMANDS:]
        parts.append(f"Its last commands, of {len(commands):,}:")
        parts += [_command(*each, size // 3 // len(last)) for each in last]
    for check in [entry for entry in journal if isinstance(entry, Checked)][-1:]:
        printed = excerpt(check.text, size // 6)
        parts.append(f"Its check exited with status {check.status}:\n{printed}")
    if subjects := await _commits(supervisor, subtask):
        parts.append(f"Its git commits: {listed(map(repr, subjects), 10)}")
    if patch := await _diff(supervisor, subtask.changes or subtask.partial):
        parts.append(f"Its diff:\n{excerpt(patch, max(size - sum(map(len, parts)), size // 3))}")
    return "\n".join(parts)


def _commands(journal: list[Entry]) -> list[tuple[Call, Result]]:
    """Of its last conversation."""
    opened = max((n for n, each in enumerate(journal) if isinstance(each, Opening)), default=0)
    return [
        (each.call, each.result)
        for each in ToolHistory(journal[opened:]).update().calls
        if each.call.tool == "Bash" and each.result and each.result.outcome != "not_run"
    ]


async def _commits(supervisor: Supervisor, subtask: StoredSubtask) -> list[str]:
    """Not those that it took over, whose worker may be private."""
    blob = subtask.changes
    await supervisor.blobs.fetch(filter(None, [blob]))
    made = commits.stored_in(supervisor.blobs.read(blob)) if blob else []
    return [
        each.message.partition("\n")[0]
        for each in made
        if each.message and each.subtask == subtask.id
    ]


def _command(call: Call, result: Result, size: int) -> str:
    command = clip(str((call.arguments or {}).get("command", "")), 200)
    # A failure's text opens with how the command ended.
    how = "The command exited with status 0.\n" if result.outcome == "worked" else ""
    return f"$ {command}\n{how}{excerpt(result.said, size if how else size + 200)}"


async def _diff(supervisor: Supervisor, blob: str | None) -> str:
    if blob is None:
        return ""
    blobs, hidden = supervisor.blobs, await supervisor.visible.hidden()
    [every] = await blobs.changes([blob])
    private = supervisor.visible.private_blobs
    public = [
        (path, pair)
        for path, pair in every.items()
        if path not in hidden and not any(file and file.blob in private for file in pair)
    ]
    shown = dict(public[:MOST_FILES])
    await blobs.fetch(tree.blobs_in(shown))
    small = {
        path: pair
        for path, pair in shown.items()
        if all(blobs.cache.sizes[file.blob] < LARGEST_FILE for file in pair if file)
    }
    data = {
        path: blobs.read(new.blob).decode(errors="replace")
        for path, (old, new) in small.items()
        if new and not old and path.lower().endswith(DATA) and blobs.cache.sizes[new.blob] > 400
    }
    code = {path: pair for path, pair in small.items() if path not in data}
    patch = await event_loops.in_thread(lambda: three_way.patch(blobs.cache, code, binary=False))
    lines = patch.decode(errors="replace").splitlines()
    kept = [line for line in lines if not line.startswith(("index ", "diff --git "))]
    unseen = [f"[{counted(len(every) - len(small), 'file')} not shown.]"] if small != every else []
    added = [
        f"Added {valid_text(path)}, with {counted(len(text.splitlines()), 'line')}. It starts:\n"
        + "\n".join(clip(line, 120) for line in text.splitlines()[:SAMPLES])
        for path, text in data.items()
    ]
    return "\n".join([*unseen, *added, *kept])
