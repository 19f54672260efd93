"""Decides which assignments count as the same, for a worker with `cache: true`."""

from chordal_cluster import fingerprint
from chordal_cluster.store.lease import Lease
from chordal_cluster.workspace.file_selection import GUIDES
from chordal_worker_pool.files.subtask_files import SubtaskFiles
from chordal_worker_pool.worker import Worker


def cache_id_of(
    worker: Worker, lease: Lease, subtask_files: SubtaskFiles, goal: str | None
) -> str | None:
    if not worker.spec.cache or lease.job_settings.eval:
        return None
    if lease.job_settings.thread and worker.spec.sees_goal:
        return None
    model = None
    if worker.spec.kind == "agent":
        spec = worker.team.model(worker.name, worker.node.default_model(lease)).spec
        model = spec.name, spec.base_url, spec.max_output_tokens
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
    asked = [lease.subtask.instruction, lease.subtask.criteria, lease.input, lease.results]
    # Added only where they apply, so that entries from format 1 are still found.
    asked += [[goal, lease.failures]] if goal or lease.failures else []
    job_settings = (
        lease.job_settings.context,
        lease.job_settings.scope,
        subtask_files.start,
        [subtask_files.whole.get(name) for name in GUIDES] if worker.spec.kind == "agent" else [],
        worker.team.spec.sandbox.model_dump(),
    )
    return fingerprint.digest(
        lease.home, worker.name, definition, worker.code, model, asked, job_settings
    )
