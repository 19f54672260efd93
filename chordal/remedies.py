"""Words a `Remedy` as a command, for the CLI and the Python clients."""

import contextlib
import os
import shlex
from collections.abc import Awaitable, Iterator
from typing import Any, TypeVar, cast

from chordal_schemas.errors import Action, ChordalError, Remedy

T = TypeVar("T")
WORDING: dict[Action, str] = {
    "apply_partial": "To apply what its finished subtasks changed: chordal apply {job} --partial",
    "branch_partial": "For its finished subtasks: chordal apply {job} --partial --branch NAME",
    "budget": "See it, or --set a higher one, with: chordal budget",
    "cancel": "End it with: chordal cancel {job}",
    "delete": "Remove it with: chordal delete {job}",
    "export": "To merge by hand: chordal export {job} DIR",
    "follow": "Start from its results with: chordal run --follow {job} GOAL",
    "index": "Index any of its paths again with: chordal index PATH",
    "init": "Write one with: chordal init",
    "list_jobs": "See: chordal jobs",
    "list_requests": "See: chordal inbox",
    "name_team": "Name that team's file with --team.",
    "resume": "Go on with: chordal resume {job}",
}


def team_flag(team: os.PathLike[str] | str | None) -> str:
    """A command that needed --team suggests commands that have it too."""
    return "" if team is None else f" --team {shlex.quote(os.fspath(team))}"


def with_remedy(message: str, remedy: Remedy | None) -> str:
    if remedy is None:
        return message
    words = WORDING[remedy.action].format(job=remedy.job or "JOB")
    words += "".join(f" --limit {name}={value:.10g}" for name, value in remedy.limits.items())
    words += f" --scope {shlex.quote(remedy.scope)}" if remedy.scope else ""
    return f"{message} {words}"


@contextlib.contextmanager
def wording_errors() -> Iterator[None]:
    try:
        yield
    except ChordalError as error:
        if error.remedy:
            error.args = (with_remedy(error.message, error.remedy),)
        raise


async def worded(call: Awaitable[T]) -> T:
    """The service's answer, with its remedy added to each error that it raises or holds."""
    with wording_errors():
        answer: Any = await call
    return cast(T, [*map(_job_worded, answer)] if type(answer) is list else _job_worded(answer))


def _job_worded(job: Any) -> Any:
    """Not by its class, which would have `--help` import Pydantic."""
    if not (getattr(job, "remedy", None) and job.error):
        return job
    return job.model_copy(update={"error": with_remedy(job.error, job.remedy)})
