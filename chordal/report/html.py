"""Fills the page's templates, which escape every value."""

import base64
import functools
import hashlib
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from chordal.report import graph, markdown
from chordal.views import costs, decision_log, summary, timeline, transcript
from chordal.views.job_tree import JobTree, JobView
from chordal_schemas.effects import already_done
from chordal_schemas.text import clip, counted, dollars, excerpt, inert, span, valid_text

FOLDER = Path(__file__).with_name("templates")
HUES = 8


def render(job_tree: JobTree, instructions: dict[str, str]) -> str:
    page = _environment().get_template("page.html")
    text = page.render(
        about(job_tree) | over_time(job_tree),
        instructions=instructions,
        href_of=lambda subtask: f"#{subtask.anchor}",
        style_attribute="style",
        style=Markup((FOLDER / "style.css").read_text(encoding="utf-8")),
        script=Markup(_script()),
        policy=policy(),
    )
    return safe(text)


def safe(page: str) -> str:
    """Characters that reorder text could make a page say what its data does not."""
    return inert(valid_text(page))


def about(job_tree: JobTree) -> dict[str, Any]:
    """What the macros need, besides `href_of` and `style_attribute`."""
    top = job_tree.top
    subtasks = [subtask for part in top.tree() for subtask in part.subtasks]

    def since_start(moment: datetime) -> str:
        return span((moment - top.job.created_at).total_seconds())

    return {
        "job": top.job,
        "job_tree": job_tree,
        "summary": summary,
        "subtasks": subtasks,
        "total": costs.Cost().add(top.job.usage),
        "critical": set(),
        "hues": {q: n % HUES for n, q in enumerate(dict.fromkeys(p.queue for p in subtasks))},
        "since_start": since_start,
        "name_of": lambda queue: queue.removeprefix(f"{top.job.team}."),
    }


def over_time(job_tree: JobTree) -> dict[str, Any]:
    """What is worked out from the job's events."""
    times, incidents = timeline.lay_out(job_tree), decision_log.incidents(job_tree)
    path = timeline.critical_path(job_tree.top, job_tree.now)
    return {
        "critical_path": path,
        "critical": set(path),
        "timeline": times,
        "incidents": incidents,
        "incident_counts": Counter(each.what for each in incidents),
        "costs": costs.by_queue(job_tree, times),
    }


def _script() -> str:
    return (FOLDER / "script.js").read_text(encoding="utf-8")


def policy() -> str:
    digest = base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"


@functools.cache
def _environment() -> jinja2.Environment:
    return new_environment()


def new_environment(*more_folders: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([FOLDER, *more_folders]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"decision_log": decision_log, "graph": graph}
    environment.filters |= {
        "already_done": already_done,
        "answer": _answer,
        "clip": clip,
        "counted": counted,
        "dollars": dollars,
        "excerpt": excerpt,
        "markdown": markdown.render,
        "verbatim": markdown.verbatim,
        "number": "{:,}".format,
        "pretty": transcript.pretty,
        "span": span,
    }
    return environment


def _answer(part: JobView) -> Markup:
    """A model's prose as Markdown. Anything else, such as a function's text, exactly as it is."""
    by_model = any(line.voice == "call" for line in part.transcript)
    is_prose = by_model and not part.stored.plain_answer
    return (markdown.render if is_prose else markdown.verbatim)(part.job.answer)
