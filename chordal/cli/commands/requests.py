"""Commands that answer what jobs ask of a person."""

from typing import TYPE_CHECKING, Annotated

import typer

from chordal.cli import output
from chordal.cli.options import CommonFlags, Scope, command
from chordal.remedies import team_flag

if TYPE_CHECKING:
    from chordal_schemas.job import Request

commands = typer.Typer()
RequestId = Annotated[str, typer.Argument(metavar="REQUEST", help="Its id, or the start of it.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who decided. Default: your login.")]


@command(commands)
def inbox(common: CommonFlags, scope: Scope = None) -> None:
    """List the approvals and questions that wait for a person."""
    from chordal.cli import formatting

    with common.client() as client:
        requests = client.inbox(scope=scope)
    text = "\n\n".join(formatting.request(each, flag=team_flag(common.team)) for each in requests)
    output.report(requests, common.json, lambda _: text or "Nothing is waiting.")


@command(commands)
def approve(common: CommonFlags, request: RequestId, by: By = None) -> None:
    """Let a call or a plan go ahead."""
    with common.client() as client:
        _confirm(client.approve(request, by=by), common)


@command(commands)
def reject(
    common: CommonFlags,
    request: RequestId,
    reason: Annotated[str, typer.Argument(metavar="[REASON]", help="The model is told.")] = "",
    by: By = None,
) -> None:
    """Refuse a request."""
    with common.client() as client:
        _confirm(client.reject(request, reason, by=by), common)


@command(commands)
def answer(
    common: CommonFlags,
    request: RequestId,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    by: By = None,
) -> None:
    """Answer a question, or supply the result of a call that was cut off."""
    with common.client() as client:
        _confirm(client.answer(request, text, by=by), common)


def _confirm(request: "Request", common: CommonFlags) -> None:
    output.report(request, common.json, lambda _: f"Request {request.id} is {request.verdict}.")
    if common.settings().redis is None:
        output.note(f"Go on with: chordal watch {request.job}{team_flag(common.team)}")
