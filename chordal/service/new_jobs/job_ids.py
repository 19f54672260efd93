"""A job's id, which its caller may choose so that asking twice starts one job."""

import hashlib
import heapq

from pydantic_core import to_json

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store import ids
from chordal_cluster.store.jobs import id_taken
from chordal_cluster.store.rows import JobRef
from chordal_schemas.job import Job
from chordal_schemas.submission import Submission

SORTED_AT_ONCE = 50_000


def of(team: str, scope: str | None, key: str | None) -> JobRef:
    arguments.name("id", key)
    return JobRef(team, ids.fresh() if key is None else ids.derived(team, scope, key))


async def is_taken(cluster: ClusterHandle, job: JobRef) -> bool:
    return bool(await (await cluster.jobs()).find([job.team], job.id))


def digest(submission: Submission, files: str | None) -> str:
    plan = [each.model_dump(exclude_defaults=True) for each in submission.plan or ()]
    # `json.dumps` could sort the keys, but would hold up a server's other threads for seconds.
    asked = to_json(_sorted([submission.goal, submission.input, plan]))
    return f"{hashlib.sha256(asked).hexdigest()[:32]}:{files or 'none'}"


def _sorted(value: object) -> object:
    if isinstance(value, list):
        return [_sorted(each) for each in value]
    if not isinstance(value, dict):
        return value
    keys = list(value)
    runs = [sorted(keys[n : n + SORTED_AT_ONCE]) for n in range(0, len(keys), SORTED_AT_ONCE)]
    return {key: _sorted(value[key]) for key in (runs[0] if len(runs) == 1 else heapq.merge(*runs))}


async def same_job(cluster: ClusterHandle, job: JobRef, asked: str | None) -> Job:
    """Raises unless the job that has the id has the digest that was `asked` for."""
    stored = await (await cluster.jobs()).load(job, brief=True)
    # A stored digest that ends early matches any files.
    if not (asked or "").startswith(stored.submission.digest or ""):
        raise id_taken(stored.ref.id)
    return stored.shown
