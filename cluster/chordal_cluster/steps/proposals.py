"""Works out just what a tool call would do: as the model made it, or as a person approved it."""

import json
from dataclasses import dataclass
from pathlib import PurePath

from chordal_cluster.steps import approved_arguments
from chordal_cluster.steps.tools import Arguments, Tool
from chordal_cluster.store import call_digests
from chordal_cluster.store.proposals import NewRequest, Proposal
from chordal_cluster.store.rows import StoredEffect
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Resolution
from chordal_schemas.text import as_text, clip


@dataclass(frozen=True)
class CheckedCall:
    proposal: Proposal
    arguments: Arguments
    """As the tool gets them."""


class CannotRunAsApproved(Exception):
    def __init__(self, why: str, instead: CheckedCall | None = None) -> None:
        """`instead` is what to ask about now, if that is not the model's own call."""
        super().__init__(why)
        self.instead = instead


def digest_of(tool: Tool, arguments: Arguments) -> str:
    name, schema = tool.definition.name, tool.definition.parameters_json_schema
    return call_digests.of_tool(name, tool.visible(arguments), schema)


def source_of(tool: Tool) -> str:
    return PurePath(tool.spec.use).name


def _proposal(
    tool: Tool, made: Arguments, given: Arguments, shown: Arguments, values: Arguments | None
) -> Proposal:
    """Calls are also the same if the tool gets the same `values`, which its schema cannot tell."""
    digests = [digest_of(tool, each) for each in (given, values, made) if each is not None]
    original = None if digests[0] == digests[-1] else tool.visible(made)
    name, source, is_effect = tool.definition.name, source_of(tool), not tool.repeatable
    return Proposal([*dict.fromkeys(digests)], name, source, is_effect, shown, given, original)


async def as_given(tool: Tool, made: Arguments, given: Arguments) -> CheckedCall:
    """`made` is what the model gave. Raises `InputError` if the tool does not take `given`."""
    await tool.try_validators(given)
    arguments, given = tool.checked(given), tool.visible(given)
    values = approved_arguments.validated(tool, given)
    shown = approved_arguments.to_show(tool, given, values)
    return CheckedCall(_proposal(tool, made, given, shown, values), arguments)


async def as_approved(
    tool: Tool, made: Arguments, request: NewRequest, said: Resolution
) -> CheckedCall:
    given, shown = request.given, request.arguments or {}
    if said.arguments:
        before, given = given or {}, json.loads(said.arguments)
        typed = {k: v for k, v in given.items() if k not in before or v != before[k]}
        try:
            corrected = await as_given(tool, made, given)
        except InputError as error:
            raise CannotRunAsApproved(
                f"The correction to {clip(as_text(given), 1000)} was refused, so nothing ran. "
                f"{error} All of it is dropped, so repeat every change that you want."
            ) from None
        read = {name: (corrected.proposal.arguments or {}).get(name) for name in typed}
        if not approved_arguments.says_no_more(read, typed):
            text = f"The tool reads the correction as {clip(as_text(read), 1000)}, so nothing ran."
            raise CannotRunAsApproved(f"{text} Approve again if that is right.", corrected)
        shown = shown | read
    if found := _as_shown(tool, made, given, shown):
        return found
    raise CannotRunAsApproved(
        "The tool has changed, and no longer takes the arguments that were approved."
    )


def as_it_ran(tool: Tool, made: Arguments, effect: StoredEffect) -> CheckedCall | None:
    """Null if those arguments have been deleted, or the tool no longer takes them."""
    if (shown := effect.shown.arguments) is None:
        return None
    # A migrated effect has no defaults filled in.
    return _as_shown(tool, made, None if effect.given == shown else effect.given, shown)


def _as_shown(
    tool: Tool, made: Arguments, given: Arguments | None, shown: Arguments
) -> CheckedCall | None:
    if (arguments := approved_arguments.as_shown(tool, given, shown)) is None:
        return None
    values = approved_arguments.validated(tool, arguments)
    proposal = _proposal(tool, made, shown if given is None else given, shown, values)
    return CheckedCall(proposal, tool.checked(arguments))
