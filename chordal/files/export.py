"""`export`: a job as a folder that a person can carry on from."""

import asyncio
import io
import json
import os
import re
import sys
import tempfile
import zipfile
from pathlib import Path

from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import diff
from chordal.views import summary, transcript
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.workspace import on_disk, three_way
from chordal_schemas.errors import InputError
from chordal_schemas.job import Delivery, Job
from chordal_schemas.journal import Entry
from chordal_schemas.text import as_text, clip, excerpt, valid_text

CONTENTS = """\
- `files/`: the job's files, with the changes of every finished subtask
- `changes.patch`: how they differ from those that it was given, for `git apply`
- `results/`: each subtask's output
- `transcripts/`: what each model was told, and what it said and called
- `job.json`, `events.json`: as `chordal status` and `chordal events` print them"""


async def export(cluster: ClusterHandle, name: str, folder: Path) -> Delivery:
    jobs, job = await cluster.jobs(), await cluster.load(name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one.")
    pages = await _records(jobs, job, "")
    events = [event.model_dump(mode="json") for event in await jobs.events(job.ref)]
    pages |= {"job.json": job.shown.model_dump_json(indent=2), "events.json": _json(events)}
    async with diff.files_of(jobs, job) as files:
        await files.blobs.fetch(file.blob for file in files.merged.files.values())
        pages["README.md"] = _summary(job.shown, files.merged.account())

        def write() -> None:
            (folder / "files").mkdir(parents=True)
            on_disk.write(folder / "files", files.merged.files, files.blobs.cache)
            patch = three_way.patch(files.blobs.cache, files.changes)
            (folder / "changes.patch").write_bytes(patch)
            for name, text in pages.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(f"{valid_text(text)}\n", encoding="utf-8")

        try:
            await asyncio.to_thread(write)
        except OSError as error:
            raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None
        return Delivery(folder=str(folder.resolve()), files=diff.listing(files.changes))


async def zipped(cluster: ClusterHandle, name: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="chordal-") as scratch:
        await export(cluster, name, Path(scratch))
        return await asyncio.to_thread(_zip, Path(scratch))


def _zip(folder: Path) -> bytes:
    """A link is stored as the text of its target, which may lie anywhere on this machine."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, each) for each in sorted([*folders, *files])):
                name = valid_text(str(path.relative_to(folder)))
                if path.is_symlink():
                    packed.writestr(name, os.fsencode(path.readlink()))
                elif path.is_file():
                    packed.write(path, name)
    return archive.getvalue()


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


async def _records(jobs: Jobs, job: StoredJob, below: str) -> dict[str, str]:
    """Results and transcripts by file name. A sub-team's are in a folder of its subtask's name."""
    pages = {}
    journals = [jobs.journal(job.ref, number) for number in range(len(job.subtasks) + 1)]
    supervisor, *others = await asyncio.gather(*journals)
    if supervisor:
        pages[f"transcripts/{below}supervisor.md"] = _transcript(supervisor)
    for subtask, journal in zip(job.subtasks, others, strict=True):
        # An id is free text, and two may differ only in case.
        name = f"{below}{subtask.number}-{re.sub(r'[^A-Za-z0-9_-]+', '_', subtask.shown.id)[:60]}"
        output = subtask.shown.output
        if subtask.shown.state == "done":
            suffix, text = ("md", output) if isinstance(output, str) else ("json", _json(output))
            pages[f"results/{name}.{suffix}"] = text
        if journal:
            pages[f"transcripts/{name}.md"] = _transcript(journal)
        if subtask.child:
            pages |= await _records(jobs, await jobs.load(subtask.child), f"{name}/")
    return pages


def _transcript(journal: list[Entry]) -> str:
    lines = transcript.read([entry.model_dump_json() for entry in journal], sys.maxsize)
    return "\n\n".join(f"## {line.label}\n\n{line.text}" for line in lines)


def _summary(job: Job, conflicts: str) -> str:
    redone = {each.redo for each in job.subtasks}
    lines = {
        each.id: f"- {each.id} ({each.worker}), {each.state}: {clip(each.instruction, 200)}"
        + (f"\n  {clip(each.error, 500)}" if each.error else "")
        for each in job.subtasks
        if each.id not in redone
    }
    done = [lines.pop(s.id) for s in job.subtasks if s.state == "done" and s.id in lines]
    asked = [f"- {each.kind} {each.id}: {clip(each.text, 500)}" for each in job.requests]
    still_open = [job.error, *job.warnings, *lines.values(), *asked, conflicts]
    spent = summary.spending(job.usage) or "no model calls"
    sections = {
        "Goal": excerpt(job.goal, 4000),
        "Answer": "" if job.answer is None else excerpt(as_text(job.answer), 20_000),
        "Open": "\n".join(filter(None, still_open)) or "Nothing.",
        "Done": "\n".join(done) or "Nothing.",
        "In this folder": CONTENTS,
    }
    heading = f"# Job {job.id} of team {job.team}\n\nIt is {job.state}, after {spent}."
    heading = "\n".join([heading, *summary.items_read(job)])
    return heading + "".join(f"\n\n## {name}\n\n{text}" for name, text in sections.items() if text)
