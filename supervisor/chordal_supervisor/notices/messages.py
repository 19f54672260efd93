"""Words a notice for a person."""

import re
import shlex
from dataclasses import dataclass

from chordal_schemas.budgets import Budget
from chordal_schemas.events import BudgetUsed
from chordal_schemas.job import Job, Request
from chordal_schemas.team.notify import NotifySpec
from chordal_schemas.text import as_text, clip, inert

TITLES = {"approval": "Approval needed", "escalation": "Decision needed", "question": "Question"}
MOST_ARGUMENTS = 12
# Where chat services would read a mention, a link or markup.
ACTIVE = re.compile(
    r"(?<!\w)@|@(?=everyone|here|channel|all\b)|<|\](?=\()|:(?=//)|\bwww(?=\.)", re.IGNORECASE
)


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    group: str | None = None


def _plain(value: object, most: int = 100) -> str:
    """A zero-width space keeps what a customer or a model wrote from acting in the chat."""
    return ACTIVE.sub("\\g<0>\u200b", inert(clip(as_text(value), most)))


def _where(spec: NotifySpec, path: str, command: str) -> str:
    return f"{spec.console_url.rstrip('/')}{path}" if spec.console_url else f"See: {command}"


def of_request(spec: NotifySpec, job: Job, request: Request, is_of_function: bool) -> Message:
    """Its own text may quote its arguments, and so may the name of a function's step."""
    worker = request.worker or "The supervisor"
    is_named = request.tool and request.subtask and (spec.arguments or not is_of_function)
    tool = _plain(request.tool) if is_named else None
    wish = f"call {tool}" if tool else "do a subtask" if request.subtask else "run a plan"
    does = f"wants to {wish}" if request.kind == "approval" else "waits for a person"
    lines = [f"{worker} {does}."]
    if request.earlier:
        lines.append("It may repeat something that has already happened.")
    if spec.arguments:
        shown = [*({"scope": request.scope} if request.scope else {}).items()]
        shown += (request.arguments or {request.kind: request.text}).items()
        lines += [f"{_plain(name)}: {_plain(value, 300)}" for name, value in shown[:MOST_ARGUMENTS]]
        lines += ["There are more arguments."] if shown[MOST_ARGUMENTS:] else []
    if request.expires_at:
        lines.append(f"It expires on {request.expires_at:%Y-%m-%d at %H:%M} UTC.")
    lines.append(_where(spec, f"/inbox/{request.id}", f"chordal inbox --job {job.id}"))
    title = f"{TITLES[request.kind]}: {tool or worker} ({job.team})"
    return Message(title, "\n".join(lines), request.group)


def of_budget(job: Job, event: BudgetUsed) -> Message:
    budget = Budget.model_validate(event.model_extra | {"scope": _plain(job.scope or "", 500)})
    whose = "The team's" if event.of == "team" else "A scope's"
    if event.kind == "budget_warning":
        text = f"{budget.owner} has spent {budget.use}. It resets on {budget.reset}."
        return Message(f"{whose} budget is at least 80% used ({job.team})", text)
    scope = f" --scope {shlex.quote(budget.scope or '')}" if event.of == "scope" else ""
    unit = "tokens" if budget.limit.usd is None else "usd"
    command = f"chordal budget{scope} --set {unit}=AMOUNT"
    text = f"{budget.why_refused()} Its jobs wait. To raise it: {command}"
    return Message(f"{whose} budget has reached its limit ({job.team})", text)


def of_pause(spec: NotifySpec, job: Job) -> Message:
    where = _where(spec, f"/jobs/{job.id}", f"chordal status {job.id}")
    return Message(f"A job is paused ({job.team})", f"Job {job.id} is paused. {job.error}\n{where}")
