"""Routes that give a job's files, diff, plan and report. A file is a download, never a page."""

import base64
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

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
