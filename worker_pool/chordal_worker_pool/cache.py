"""Decides which assignments count as the same, for a worker with `cache: true`."""

from chordal_cluster import fingerprint
from chordal_cluster.store.lease import Lease
from chordal_worker_pool.files.subtask_files import GUIDES, SubtaskFiles
from chordal_worker_pool.worker import Worker


def cache_id_of(worker: Worker, lease: Lease, task_files: SubtaskFiles) -> str | None:
    if not worker.spec.cache:
        return None
    model = None
    if worker.spec.kind == "agent":
        spec = worker.team.model(worker.name, worker.node.default_model(lease)).spec
        model = spec.name, spec.base_url, spec.max_output_tokens
    # With no instructions, an agent is told its description.
    unused = {"tries", "timeout", *(["description"] if worker.spec.instructions.strip() else [])}
    definition = worker.spec.model_dump(exclude=unused)
    asked = lease.subtask.instruction, lease.subtask.criteria, lease.input, lease.results
    job_settings = (
        lease.job_settings.context,
        lease.job_settings.scope,
        task_files.start,
        [task_files.whole.get(name) for name in GUIDES] if worker.spec.kind == "agent" else [],
        worker.team.spec.sandbox.model_dump(),
    )
    return fingerprint.digest(
        lease.home, worker.name, definition, worker.code, model, asked, job_settings
    )
