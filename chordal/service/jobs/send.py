"""Sends a job an event, which its workers may be waiting for."""

from typing import Any

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import control
from chordal_cluster.store import waits
from chordal_schemas import size_limits
from chordal_schemas.errors import IdTakenError, StateError
from chordal_schemas.job import Job
from chordal_schemas.text import clip


async def send(
    cluster: ClusterHandle, job: str, name: str, data: Any, id: str | None, by: str
) -> Job:
    name = size_limits.event_name(name)
    data = size_limits.plain(data, "The event's data", size_limits.EVENT_BYTES)
    arguments.name("id", id)
    found = await cluster.load(job, subtasks=False, brief=True)
    said = await waits.send(await cluster.connection(), found.root, name, data, id, by)
    if said == "taken":
        raise IdTakenError(f'The id "{clip(str(id), 80)}" is that of another event of this job.')
    if said != "stored":
        raise StateError(f"Job {found.root.id} is {said or 'deleted'}, so nothing would get it.")
    return await control.status(cluster, found.ref.id)
