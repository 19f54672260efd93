"""Routes that give a job's files, tables, diff, plan and report. A file is only a download."""

import base64
import codecs
import contextlib
import tempfile
from collections.abc import Iterator
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from chordal import report
from chordal.files import export
from chordal.server.api.parameters import JobId, download, gives
from chordal.server.guard import Caller
from chordal.service.access.authorized import STAFF
from chordal_schemas.job import Diff

router = APIRouter(prefix="/v1/jobs/{job}", tags=["files"])
BYTES = gives("application/octet-stream", format="binary")


@router.get("/diff")
async def get_diff(caller: Caller, job: JobId) -> Diff:
    return await caller.diff(job)


@router.get("/patch", **BYTES)
async def get_patch(caller: Caller, job: JobId) -> Response:
    """The job's changes, for `git apply`."""
    diff = await caller.diff(job)
    exact = base64.b64decode(diff.patch_base64) if diff.patch_base64 else diff.patch.encode()
    return download(exact, f"{job}.patch")


@router.get("/files")
async def list_files(caller: Caller, job: JobId) -> list[str]:
    return await caller.paths(job)


@router.get("/files/{path:path}", **BYTES)
async def get_file(caller: Caller, job: JobId, path: str) -> Response:
    return download(await caller.file(job, path), path.rpartition("/")[2])


@router.get("/tables/{group:path}", **BYTES)
async def get_table(
    caller: Caller,
    job: JobId,
    group: str,
    format: Literal["csv", "jsonl", "xlsx"] = "csv",
    sql: Annotated[str | None, Query(description="A query over the job's tables.")] = None,
    bom: Annotated[bool, Query(description="Marks a CSV file as UTF-8, as Excel needs.")] = False,
) -> Response:
    """A group's results, with a row for each item."""
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        file.write(codecs.BOM_UTF8 * (bom and format == "csv"))
        await caller.write_table(job, group, sql, format, file)
        headers = download(b"", f"{group.rpartition('/')[2]}.{format}").headers
        headers["content-length"] = str(file.tell())
        return StreamingResponse(_pieces(file, stack.pop_all()), headers=headers)


def _pieces(file: IO[bytes], closing: contextlib.ExitStack) -> Iterator[bytes]:
    with closing:
        file.seek(0)
        yield from iter(lambda: file.read(2**18), b"")


@router.get("/plan")
async def get_plan(caller: Caller, job: JobId) -> dict[str, Any]:
    """The job's rounds as one plan, which can be run again."""
    return await caller.plan(job)


@router.get("/export", **BYTES)
async def export_job(caller: Caller, job: JobId) -> Response:
    """A zip archive of its files, results and transcripts."""
    await caller.find(job, STAFF)
    return download(await export.zipped(caller.cluster, job), f"{job}.zip")


@router.get("/report", **gives("text/html"))
async def get_report(caller: Caller, job: JobId) -> Response:
    await caller.find(job, STAFF)
    policy = f"sandbox allow-scripts; frame-ancestors 'none'; {report.html.policy()}"
    page = await report.page(caller.cluster, job)
    return HTMLResponse(page, headers={"content-security-policy": policy})
