"""Commands that answer what jobs ask of a person."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from chordal.cli import options, output
from chordal.cli.options import CommonFlags, Scope, argument, command, flag, switch
from chordal.remedies import team_flag
from chordal_schemas.errors import InputError, NotFoundError, StateError

if TYPE_CHECKING:
    from chordal_schemas.job import Request

commands = typer.Typer()
RequestId = Annotated[str, argument("REQUEST", "An id, or several with commas.")]
By = Annotated[str | None, flag("NAME", "Who decided. Default: your login.")]


@command(commands)
def inbox(
    common: CommonFlags,
    scope: Scope = None,
    job: Annotated[str | None, flag("JOB", "Only this job's.", "--job")] = None,
    worker: Annotated[str | None, flag("NAME", "Only this worker's.")] = None,
    group: Annotated[str | None, flag("NAME", "Only those for these approvers.")] = None,
) -> None:
    """List the approvals and questions that wait for a person."""
    from chordal.cli import formatting

    requests = common.client.inbox(scope=scope, job=job, worker=worker, group=group)
    text = "\n\n".join(formatting.request(each, flag=team_flag(common.team)) for each in requests)
    common.report(requests, text or "Nothing is waiting.")


@command(commands)
def approve(
    common: CommonFlags,
    requests: Annotated[list[str], argument("REQUEST...", "Ids, or their starts.")],
    arguments: Annotated[str | None, flag("JSON", "Corrects these arguments of the call.")] = None,
    by: By = None,
) -> int:
    """Let a call, a subtask or a plan go ahead."""
    named = ",".join(requests)
    if arguments and "," in named:
        raise InputError("--arguments corrects one request at a time.")
    changes = options.json_value("--arguments", arguments)
    if arguments is not None and not isinstance(changes, dict):
        raise InputError('--arguments should be a JSON object, such as {"euros": 40}.')
    return _reply(common, named, lambda id: common.client.approve(id, by=by, arguments=changes))


@command(commands)
def reject(
    common: CommonFlags,
    request: RequestId,
    reason: Annotated[str, argument("[REASON]", "Only staff see it.")] = "",
    share: Annotated[
        bool, switch("--share", "Tell the model the reason. It may repeat it.")
    ] = False,
    by: By = None,
) -> int:
    """Refuse a request, or say that a call of unknown outcome did not happen."""
    may_be_id = len(reason) >= 4 and reason.isalnum()
    if may_be_id and any(each.id.startswith(reason) for each in common.client.inbox()):
        both = f"{request},{reason}"
        raise InputError(f'The reason is the id of a request. To reject both, give "{both}".')
    return _reply(common, request, lambda id: common.client.reject(id, reason, by=by, share=share))


@command(commands)
def answer(
    common: CommonFlags, request: RequestId, text: Annotated[str, argument("TEXT")], by: By = None
) -> int:
    """Answer a question, or say that a call of unknown outcome happened, and with what result."""
    return _reply(common, request, lambda id: common.client.answer(id, text, by=by))


def _reply(common: CommonFlags, named: str, send: Callable[[str], "Request"]) -> int:
    """Of several requests, one that cannot be answered does not stop the others."""
    from chordal.cli import formatting

    names, done, status = list(dict.fromkeys(named.split(","))), [], 0
    for name in names:
        try:
            done.append(send(name))
        except (InputError, NotFoundError, StateError) as error:
            if len(names) == 1:
                raise
            output.note(str(error))
            status = error.exit_status
    text = "\n".join(map(formatting.verdict, done))
    status = status or 2 * any(each.verdict == "not_run" for each in done)
    common.report(done if len(names) > 1 else done[0], text)
    for job in dict.fromkeys(each.job for each in done) if common.settings().redis is None else ():
        output.note(f"Go on with: chordal watch {job}{team_flag(common.team)}")
    return status
