"""Lists and answers what jobs ask of a person: approvals, questions and escalations."""

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store import requests
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.job import Request, Verdict
from chordal_schemas.journal import Resolution


async def inbox(cluster: ClusterHandle, scope: str | None) -> list[Request]:
    teams, connection = await cluster.teams(), (await cluster.jobs()).connection
    found = [r for team in teams for r in await requests.open_requests(connection, team, scope)]
    return sorted(found, key=lambda request: request.created_at)


async def resolve(
    cluster: ClusterHandle, request: str, verdict: Verdict, text: str, by: str
) -> Request:
    if verdict == "answered" and not (isinstance(text, str) and text.strip()):
        raise InputError("The answer should be text, and not empty.")
    text = size_limits.plain(text or "", "The text", size_limits.GOAL_BYTES)
    found, connection = await cluster.find(request, request=True), (await cluster.jobs()).connection
    resolution = Resolution(verdict=verdict, text=text, by=by)
    return await requests.resolve(connection, found.team, found.id, resolution)
