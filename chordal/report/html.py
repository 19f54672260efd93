"""Fills the page's templates, which escape every value."""

import base64
import functools
import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from chordal.report import graph
from chordal.views import costs, critical_path, decision_log, timeline, transcript
from chordal.views.job_tree import JobTree, JobView
from chordal_schemas.size_limits import valid_text
from chordal_schemas.text import clip, counted, dollars, excerpt, inert, span

FOLDER = Path(__file__).with_name("templates")
HUES = 8
LONGEST_ANSWER = 500_000


def render(job_tree: JobTree) -> str:
    top, times = job_tree.top, timeline.lay_out(job_tree)
    subtasks = [subtask for part in top.tree() for subtask in part.subtasks]
    path = critical_path.of(top, job_tree.now)
    incidents = decision_log.incidents(job_tree)
    script = (FOLDER / "script.js").read_text(encoding="utf-8")

    def since_start(moment: datetime) -> str:
        return span((moment - top.job.created_at).total_seconds())

    shared = {
        "job_tree": job_tree,
        "critical": set(path),
        "hues": {q: n % HUES for n, q in enumerate(dict.fromkeys(p.queue for p in subtasks))},
        "since_start": since_start,
        "name_of": lambda queue: queue.removeprefix(f"{top.job.team}."),
    }
    page = _environment(shared).get_template("page.html")
    text = page.render(
        job=top.job,
        subtasks=subtasks,
        path=path,
        timeline=times,
        incidents=incidents,
        incident_counts=Counter(each.what for each in incidents),
        total=costs.Cost().add(top.job.usage),
        costs=costs.by_queue(job_tree, times),
        style=Markup((FOLDER / "style.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # Characters that reorder text could make the page say what its data does not.
    return inert(valid_text(text))


def _environment(shared: dict[str, object]) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= shared | {"decision_log": decision_log, "graph": graph}
    environment.filters |= {
        "answer": _answer,
        "clip": clip,
        "counted": counted,
        "dollars": dollars,
        "excerpt": excerpt,
        "number": "{:,}".format,
        "pretty": transcript.pretty,
        "span": span,
    }
    return environment


def _answer(part: JobView) -> Markup:
    """A model's prose as Markdown. Anything else, such as a function's text, exactly as it is."""
    text = excerpt(transcript.pretty(part.job.answer), LONGEST_ANSWER)
    if isinstance(part.job.answer, str) and any(line.voice == "call" for line in part.transcript):
        return Markup(_markdown().render(text))
    return Markup("<pre>{}</pre>").format(text)


@functools.cache
def _markdown() -> MarkdownIt:
    """With no HTML, images or links: a model's text can load nothing, and hide no address."""
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    for rule in ("em_open", "em_close", "strong_open", "strong_close"):
        parser.add_render_rule(rule, _emphasis)
    return parser.disable(["image", "link", "autolink", "reference"])


def _emphasis(renderer: Any, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    """Underscores stay, or __init__.py would lose them."""
    mark = tokens[at].markup
    return mark if "_" in mark else str(renderer.renderToken(tokens, at, *rest))
