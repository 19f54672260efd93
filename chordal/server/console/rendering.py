"""Fills the console's templates, and serves its few static files."""

import asyncio
import functools
import hashlib
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from chordal.report import html
from chordal.server.console import languages, wording
from chordal.server.errors import Failure
from chordal.service.access.authorized import DECIDERS
from chordal.service.jobs.outline import unfinished
from chordal.service.jobs.requests import why_not_in_bulk
from chordal.views import summary
from chordal_cluster import fingerprint
from chordal_cluster.store.inbox import Filter
from chordal_cluster.store.rows import dumps
from chordal_cluster.tables import cells
from chordal_schemas.errors import NotFoundError
from chordal_schemas.job import Job
from chordal_schemas.text import counted

HERE = Path(__file__).parent
STATIC = {
    "charts.css": (html.FOLDER / "style.css", "text/css"),
    **{each.name: (each, "text/css") for each in (HERE / "static").glob("*.css")},
    "icon.svg": (HERE / "static/icon.svg", "image/svg+xml"),
    **{each.name: (each, "text/javascript") for each in (HERE / "static").glob("*.js")},
}
USELESS_HEADER = re.compile(r"index |similarity |rename to |--- |\+\+\+ |$")
WAITING_COUNTED = 1000
Search = Annotated[str, Query(max_length=200)]
router = APIRouter()


@router.get("/static/{version}/{name}")
async def static_file(version: str, name: str) -> Response:
    if name not in STATIC:
        raise NotFoundError("There is no such file.")
    path, kind = STATIC[name]
    # In a rollout, a replica may be asked for another version's file.
    cache = "max-age=31536000, immutable" if version == _version() else "no-store"
    return Response(path.read_bytes(), media_type=kind, headers={"cache-control": cache})


@functools.cache
def _version() -> str:
    contents = (STATIC[name][0].read_bytes() for name in sorted(STATIC))
    return hashlib.sha256(b"".join(contents)).hexdigest()[:10]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = html.new_environment(HERE / "templates")
    environment.globals |= {
        "static": f"/static/{_version()}",
        "summary": summary,
        "href_of": lambda subtask: f"/jobs/{subtask.job}/subtasks/{subtask.stored.number}",
        "address": address,
        "wording": wording,
        "why_not_in_bulk": why_not_in_bulk,
        "unfinished": unfinished,
        # The policy forbids `style`, so the page's script applies these.
        "style_attribute": "data-style",
    }
    environment.filters |= {
        "ago": _ago,
        "cell": cells.text,
        "json": dumps,
        "digest": lambda text: fingerprint.digest(str(text))[:12],
        "first_page": _first_page,
        "patch_lines": _patch_lines,
    }
    return environment


def compile_templates() -> None:
    """So that the first visitor does not wait for it."""
    for name in _environment().list_templates(["html"]):
        _environment().get_template(name)


def address(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def stream_of(job: Job) -> str | None:
    """The address of its events from about now, if it is at work."""
    if job.state not in ("pending", "running"):
        return None
    moments = (at for each in job.subtasks for at in (each.started_at, each.finished_at) if at)
    latest = round(max(moments, default=job.created_at).timestamp() * 1000)
    return address(f"/v1/jobs/{job.id}/events", text="true", after=f"{latest}-0")


def _first_page(where: object) -> str:
    """Of a chunk, which says where in its document it stands."""
    found = re.match(r"pages? ([1-9][0-9]{0,4})", str(where))
    return found[1] if found else ""


def _patch_lines(patch: str) -> list[tuple[str, str]]:
    """Each with its CSS class. Of a file's header, only what a person can use is kept."""
    lines = []
    for part in re.split(r"(?m)^diff --git ", patch)[1:]:
        header, hunk, rest = part.partition("\n@@")
        names, *facts = header.partition("\nGIT binary patch")[0].split("\n")
        renamed = re.search(r"(?m)^rename to (.*)", header)
        # Any other file's line has its name twice.
        name = renamed[1] if renamed else names[len(names) // 2 + 1 :].replace("b/", "", 1)
        lines.append(("file", name))
        lines += [("place", each) for each in facts if not USELESS_HEADER.match(each)]
        for each in filter(None, (hunk.strip() + rest).split("\n")):
            lines.append(({"+": "added", "-": "removed", "@": "place"}.get(each[0], ""), each))
    return lines


def _ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if abs(seconds) >= size:
            amount = counted(int(abs(seconds) // size), unit)
            return f"{amount} ago" if seconds > 0 else f"in {amount}"
    return "just now" if seconds > -1 else "within a minute"


def _filled(request: Request, template: str, values: dict[str, Any]) -> str:
    caller = getattr(request.state, "caller", None)
    is_staff = bool(caller and not caller.is_user)
    language = languages.choose("" if is_staff else request.headers.get("accept-language", ""))
    shared = {
        "is_staff": is_staff,
        "language": language,
        "say": languages.known()[language],
        "team": request.app.state.cluster.team.spec,
        "path": request.scope["path"],
        "token": caller and caller.token,
        "is_operator": bool(caller and caller.token.role == "operator"),
        "may_decide": bool(caller and caller.token.role in DECIDERS),
        "waiting": 0,
    }
    return html.safe(_environment().get_template(template).render(shared | values))


async def page(request: Request, template: str, **values: Any) -> Response:
    if not request.state.caller.is_user:
        values["waiting"] = await (await request.state.caller.inbox(Filter())).count(
            WAITING_COUNTED
        )
    return await fragment(request, template, **values)


async def fragment(request: Request, template: str, **values: Any) -> Response:
    return HTMLResponse(await asyncio.to_thread(_filled, request, template, values))


def sign_in_page(request: Request, then: str, failure: Failure | None = None) -> Response:
    text = _filled(request, "sign_in.html", {"then": then, "failure": failure})
    return HTMLResponse(text, *((failure.status, failure.headers) if failure else ()))


def failure_page(request: Request, failure: Failure) -> Response:
    if failure.status == 401:
        query = request.scope["query_string"].decode("latin-1")
        here = f"{request.scope['path']}?{query}".removesuffix("?")
        return sign_in_page(request, here, failure)
    text = _filled(request, "failure.html", {"failure": failure})
    return HTMLResponse(text, failure.status, failure.headers)
