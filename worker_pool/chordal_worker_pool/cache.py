"""Decides which assignments count as the same, for a worker with `cache: true`."""

from chordal_cluster import fingerprint
from chordal_cluster.steps.actor import Actor
from chordal_cluster.store.search import StoredIndex
from chordal_cluster.workspace.file_selection import GUIDES
from chordal_schemas.journal import Note, Reply, Started
from chordal_worker_pool.files.subtask_files import SubtaskFiles
from chordal_worker_pool.worker import Worker


async def id_of(worker: Worker, actor: Actor, files: SubtaskFiles, goal: str | None) -> str | None:
    if not worker.spec.cache:
        return None
    if actor.settings.thread and worker.spec.sees_goal:
        return None
    model: list[object] | None = None
    if worker.spec.calls_model:
        spec = actor.model.spec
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
        actor.work.subtask.instruction,
        actor.work.subtask.criteria,
        actor.work.input,
        actor.work.results,
    ]
    asked += [[goal, actor.work.failures]] if goal or actor.work.failures else []
    asked += [[actor.hooks.references, actor.node.claimant.code]] if actor.hooks.references else []
    asked += await _index_versions(worker, actor)
    job_settings = (
        actor.settings.context,
        actor.settings.scope,
        files.start,
        [files.whole.get(name) for name in GUIDES] if worker.spec.calls_model else [],
        actor.team.spec.sandbox.model_dump(),
    )
    return fingerprint.digest(
        actor.lease.home, worker.name, definition, worker.code, model, asked, job_settings
    )


async def _index_versions(worker: Worker, actor: Actor) -> list[str]:
    if not any(tool.use == "Search" for tool in worker.spec.tools):
        return []
    scopes = dict.fromkeys([None, actor.settings.scope])
    heads = [
        await StoredIndex(actor.lease.connection, actor.team.index_name, s).head() for s in scopes
    ]
    return [head.mark for head in heads if head]


def was_diverted(actor: Actor) -> bool:
    """A person or a fallback model had a part in this run, so another would give another result."""
    return any(each.verdict != "approved" for each in actor.journal.resolutions.values()) or any(
        (isinstance(entry, Note) and entry.reason == "person")
        or (isinstance(entry, Reply) and entry.by_fallback)
        or (isinstance(entry, Started) and entry.arguments is not None)
        for entry in actor.journal
    )
