"""What several routes take and give."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Path, Query, Request, Response
from pydantic import ConfigDict, Field
from pydantic_core import to_json

from chordal_schemas.errors import InputError
from chordal_schemas.records import StrictRecord
from chordal_schemas.text import clip, suggestion

JobId = Annotated[str, Path(description="The job's whole id.")]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
PageSize = Annotated[int, Query(ge=1, le=500, description="The most items on a page.")]
LimitChanges = Annotated[
    dict[str, Any] | None,
    Field(
        max_length=1000,
        description="Any of rounds, subtasks, depth, steps, usd, tokens and seconds. "
        "Write TEAM.NAME for a sub-team's.",
    ),
]


class Body(StrictRecord):
    model_config = ConfigDict(defer_build=False)  # FastAPI warns of a model that is built late.


async def check_page_query(request: Request) -> None:
    """A page's form sends the filters that were left blank, and shows them as blank."""
    route = request.scope["route"].dependant
    known = [each.alias for part in (route, *route.dependencies) for each in part.query_params]
    seen = set()
    for name, _ in request.query_params.multi_items():
        if name not in known:
            hint = suggestion(name, known) if known else "This address takes none."
            raise InputError(f'"{clip(name, 80)}" is not a known parameter. {hint}')
        if name in seen:
            raise InputError(f'The parameter "{name}" is given twice.')
        seen.add(name)


async def check_query(request: Request) -> None:
    """Refuses a query that would get more than it meant to, such as with a misspelt filter."""
    await check_page_query(request)
    for name, value in request.query_params.items():
        if not value.strip():
            raise InputError(f'The parameter "{name}" is empty. Give it a value, or leave it out.')


def reply(value: object, status: int = 200, **headers: str) -> Response:
    """FastAPI would validate it again, which is slow for a job with many subtasks."""
    return Response(to_json(value), status, headers, media_type="application/json")


def download(content: bytes, name: str) -> Response:
    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "content-security-policy": "sandbox; default-src 'none'",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


def gives(media_type: str, **schema: str) -> dict[str, Any]:
    """Describes a route whose reply is not JSON."""
    # Tools differ on whether a stream's schema describes the whole body or each event.
    body = {} if media_type == "text/event-stream" else {"type": "string", **schema}
    content = {media_type: {"schema": body}}
    return {"response_class": Response, "responses": {200: {"content": content}}}
