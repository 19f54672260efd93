"""Appends a past job to a cases file, leaving every byte that is there as it is."""

import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from chordal.evals import past_calls
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster import secrets
from chordal_cluster.extraction import data_files
from chordal_cluster.secrets import in_files, known_secrets
from chordal_cluster.store.rows import StoredJob
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.evals import Case
from chordal_schemas.events import RequestClosed

SHORT_ANSWER = 60


async def add(cluster: ClusterHandle, path: Path, job: str) -> Case:
    stored, jobs = await cluster.load(job), await cluster.jobs()
    events = await jobs.events(stored.ref)
    text = data_files.read_text(path, size_limits.INPUT_BYTES) if path.exists() else ""
    before = _cases_in(path, text)
    case = _as_case(stored)
    policy: dict[str, Any] = {}
    for event in reversed(events):
        if isinstance(event, RequestClosed) and event.kind == "request_answered":
            policy["answer"] = event.text
        elif event.kind in ("request_approved", "request_rejected"):
            policy["approvals"] = "approve" if event.kind == "request_approved" else "reject"
    if policy:
        case["requests"] = policy if "answer" in policy else policy["approvals"]
    case["expect"] = case.pop("expect")
    if replay := await past_calls.of(jobs, stored):
        case["replay"] = replay
    known_secrets.learn()
    case = secrets.hide_in(in_files.hide_credentials(case, stored.job_settings.context))
    case["name"] = _name_for(case.get("goal", ""), stored.ref.id, before)

    item = re.search(r"(?m)^( *)- ", text)
    written = yaml.safe_dump([case], sort_keys=False, allow_unicode=True, width=100)
    more = "" if text.endswith("\n") or not text else "\n"
    more += "" if item or re.search(r"(?m)^cases:", text) else "cases:\n"
    more += textwrap.indent(written, item[1] if item else "  ")
    content = path.read_bytes() if path.exists() else b""
    try:
        fits = b"\0" not in content and _cases_in(path, text + more) == [*before, case]
    except InputError:
        fits = False
    if len(content) + len(more.encode()) > size_limits.INPUT_BYTES:
        raise size_limits.too_large(f"With this case, {path}", size_limits.INPUT_BYTES)
    if not fits or path.suffix.lower() == ".json":
        raise InputError(
            f"{path} is not a UTF-8 list of `- name:` lines. Add this yourself:\n{written}"
        )
    try:
        newline = "\r\n" if b"\r\n" in content else "\n"
        with path.open("a", encoding="utf-8", newline=newline) as file:
            file.write(more)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return Case.model_validate(case)


def _cases_in(path: Path, text: str) -> list[Any]:
    data = data_files.parse_yaml(str(path), text, size_limits.INPUT_BYTES)
    if isinstance(data, dict) and "cases" in data:
        data = data["cases"]
    if not isinstance(data, list | None):
        raise InputError(f"{path} is not a cases file: it has no list of `cases`.")
    return data or []


def _name_for(goal: str, job: str, others: list[Any]) -> str:
    taken = {str(each.get("name")) for each in others if isinstance(each, dict)}
    name = base = "-".join(re.findall(r"\w+", goal.lower())[:6])[:60] or job
    for number in range(2, len(taken) + 2):
        name = f"{base}-{number}" if name in taken else name
    return name


def _as_case(stored: StoredJob) -> dict[str, Any]:
    """It expects what a job that is done did. Of any other, it expects only that it gets done."""
    job, given = stored.shown, stored.submission
    expect: dict[str, Any] = {"state": "done"}
    if job.state == "done":
        if isinstance(job.answer, str) and len(job.answer) > SHORT_ANSWER:
            expect["judge"] = f"It agrees in substance with this answer: {job.answer}"
        else:
            expect["equals"] = job.answer
        worked = sorted({use.tool for each in job.subtasks for use in each.tools if use.worked})
        expect |= {"tools": worked} if worked else {}
    case = {
        "name": job.id,
        "goal": job.goal or None,
        "input": given.input,
        "context": stored.job_settings.context or None,
        "plan": [each.model_dump(exclude_defaults=True) for each in given.plan or ()] or None,
        "workspace": stored.job_settings.folder,
        "expect": expect,
    }
    return {field: value for field, value in case.items() if value is not None}
