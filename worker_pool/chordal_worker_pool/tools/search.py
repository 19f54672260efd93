"""The Search tool: the team's index, the subtask's workspace and, if allowed, others' results."""

import functools
import weakref
from typing import TYPE_CHECKING

from chordal_cluster.event_loops import in_thread
from chordal_cluster.search import passages, retrieval
from chordal_cluster.search.embedding.calls import JobPays
from chordal_cluster.store.lease import Lease
from chordal_schemas.errors import InputError, SetupError
from chordal_schemas.search import Passage
from chordal_schemas.text import as_text, counted
from chordal_worker_pool.worker import Attempt

if TYPE_CHECKING:
    from chordal_cluster.search.temporary_index import Sources, TemporaryIndex

MOST_HITS = 20
MOST_CHARACTERS = 30_000

_indexes: "weakref.WeakKeyDictionary[Lease, TemporaryIndex]" = weakref.WeakKeyDictionary()


async def search(attempt: Attempt, query: str, top: int = 5) -> str:
    """Search the team's documents and your workspace. Returns passages with their sources.

    Args:
        query: Keywords or a question, about one thing. There are no operators.
        top: Leave it out, unless you need more than 5 passages. At most 20.
    """
    if not query.strip():
        raise InputError("The query is empty. Say what to look for.")
    lease, team = attempt.lease, attempt.team
    top = max(1, min(top, MOST_HITS))
    notes, also = [], []
    if attempt.workspace or team.spec.search.results:
        await retrieval.imported("temporary_index")
        from chordal_cluster.search import temporary_index

        own = _indexes.get(lease) or _indexes.setdefault(lease, temporary_index.TemporaryIndex())
        sources = dict(await _results(attempt) if team.spec.search.results else {})
        if folder := attempt.workspace:
            sources |= await in_thread(temporary_index.files_in, folder, "workspace file ")
        also.append(await in_thread(own.update, sources))
        if own.left_out:
            notes.append(f"{counted(own.left_out, 'source')} went unsearched: there are too many.")
    payer, scope = JobPays(attempt.journal), attempt.settings.scope
    try:
        # Workspace tools run one at a time, so a subtask never has two embedding calls in flight.
        found = await retrieval.search(payer, team, scope, query, top, also=also, strict=False)
    except SetupError as error:
        raise InputError(str(error)) from None
    if found.problem:
        notes.append("Search by meaning is not available just now, so only words were matched.")
    text = retrieval.quoted(found.hits, MOST_CHARACTERS) or "No passage matches. Try other words."
    return "\n".join([*notes, text])


async def _results(attempt: Attempt) -> "Sources":
    """The outputs of the job's finished subtasks, less those that a redo has replaced."""
    subtasks = [each.shown for each in (await attempt.jobs.load(attempt.lease.job)).subtasks]
    redone = {each.redo for each in subtasks}
    return {
        f'result of subtask "{each.id}"': (each.finished_at, functools.partial(_cut, each.output))
        for each in subtasks
        if each.state == "done" and each.id not in redone
    }


def _cut(output: object) -> list[Passage]:
    return [each._replace(line=None) for each in passages.split(as_text(output), markdown=True)]
