"""Decides which assignments count as the same, for a worker with `cache: true`."""

from chordal_cluster import fingerprint
from chordal_cluster.search.stored_index import StoredIndex
from chordal_cluster.store.claims import Claim
from chordal_cluster.workspace.file_selection import GUIDES
from chordal_schemas.journal import Note, Reply, Started
from chordal_worker_pool.subtask_files import SubtaskFiles
from chordal_worker_pool.worker import Worker


async def id_of(
    worker: Worker, claim: Claim, subtask_files: SubtaskFiles, goal: str | None
) -> str | None:
    if not worker.spec.cache or claim.settings.eval:
        return None
    if claim.settings.thread and worker.spec.sees_goal:
        return None
    model: list[object] | None = None
    if worker.spec.calls_model:
        spec = worker.team.model(worker.name, worker.node.default_model(claim.settings)).spec
        model = [spec.name, spec.base_url, spec.max_output_tokens]
        # These and others below are added only where they apply, so that old entries are found.
        if spec.settings or spec.context_window:
            model += [spec.settings, spec.context_window]
    # With no instructions, an agent is told its description.
    unused = {
        "tries",
        "timeout",
        "sees_goal",
        "evidence",
        "public_text",
        "approval",
        "approval_expires",
        "repeatable",
        "duplicates",
        *(["description"] if worker.spec.instructions.strip() else []),
    }
    definition = worker.spec.model_dump(exclude=unused)
    for tool in definition["tools"]:
        del tool["duplicates"]
    asked = [
        claim.work.subtask.instruction,
        claim.work.subtask.criteria,
        claim.work.input,
        claim.work.results,
    ]
    asked += [[goal, claim.work.failures]] if goal or claim.work.failures else []
    asked += await _index_versions(worker, claim)
    job_settings = (
        claim.settings.context,
        claim.settings.scope,
        subtask_files.start,
        [subtask_files.whole.get(name) for name in GUIDES] if worker.spec.calls_model else [],
        worker.team.spec.sandbox.model_dump(),
    )
    return fingerprint.digest(
        claim.lease.home, worker.name, definition, worker.code, model, asked, job_settings
    )


async def _index_versions(worker: Worker, claim: Claim) -> list[str]:
    if not any(tool.use == "Search" for tool in worker.spec.tools):
        return []
    scopes = dict.fromkeys([None, claim.settings.scope])
    heads = [
        await StoredIndex(claim.lease.connection, worker.team.index_name, s).head() for s in scopes
    ]
    return [head.mark for head in heads if head]


def was_diverted(claim: Claim) -> bool:
    """A person or a fallback model had a part in this run, so another would give another result."""
    return any(each.verdict != "approved" for each in claim.journal.resolutions.values()) or any(
        (isinstance(entry, Note) and entry.reason == "person")
        or (isinstance(entry, Reply) and entry.by_fallback)
        or (isinstance(entry, Started) and entry.arguments is not None)
        for entry in claim.journal
    )
