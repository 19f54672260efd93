"""Works out just what a tool call would do: as the model made it, or as a person approved it."""

import json
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from chordal_cluster.store import call_digests
from chordal_cluster.store.proposals import NewRequest, Proposal
from chordal_cluster.store.rows import StoredEffect
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Resolution
from chordal_schemas.text import as_text, clip
from chordal_worker_pool.agent import approved_arguments
from chordal_worker_pool.tools.python import FunctionTool, Tool, visible

Arguments = dict[str, Any]


class CannotRunAsApproved(Exception):
    """The message says why."""


@dataclass(frozen=True)
class CheckedCall:
    proposal: Proposal
    arguments: Arguments
    """As the tool gets them."""


def digest_of(tool: Tool, arguments: Arguments) -> str:
    name, schema = tool.definition.name, tool.definition.parameters_json_schema
    return call_digests.of_tool(name, visible(tool, arguments), schema)


def source_of(tool: Tool) -> str:
    return PurePath(tool.spec.use).name


async def _checked(tool: Tool, arguments: Arguments) -> Arguments:
    if isinstance(tool, FunctionTool):
        await tool.try_validators(arguments)
    return tool.checked(arguments)


def _proposal(tool: Tool, made: Arguments, given: Arguments, shown: Arguments | None) -> Proposal:
    digests = list(dict.fromkeys(digest_of(tool, each) for each in (given, made)))
    original = visible(tool, made) if digests[1:] else None
    name, is_effect = tool.definition.name, not tool.repeatable
    return Proposal(digests, name, source_of(tool), is_effect, shown, given, original)


async def as_made(tool: Tool, made: Arguments) -> CheckedCall:
    """Raises `InputError` if the tool does not take these arguments."""
    arguments, given = await _checked(tool, made), visible(tool, made)
    shown = approved_arguments.with_defaults(tool, given)
    return CheckedCall(_proposal(tool, made, given, shown), arguments)


async def as_approved(
    tool: Tool, made: Arguments, request: NewRequest, said: Resolution
) -> CheckedCall:
    given, shown = request.given, request.arguments or {}
    if said.arguments:
        before, given = given or {}, json.loads(said.arguments)
        changed = {name for name in given if name not in before or given[name] != before[name]}
        try:
            await _checked(tool, given)
            filled = approved_arguments.with_defaults(tool, given)
        except InputError as error:
            raise CannotRunAsApproved(
                f"The correction to {clip(as_text(given), 1000)} was refused, so nothing ran. "
                f"{error} All of it is dropped, so repeat every change that you want."
            ) from None
        shown = shown | {name: filled[name] for name in changed}
    if found := _as_shown(tool, made, given, shown):
        return found
    raise CannotRunAsApproved(
        "The tool has changed, and no longer takes the arguments that were approved."
    )


def as_it_ran(tool: Tool, made: Arguments, effect: StoredEffect) -> CheckedCall | None:
    """Null if those arguments have been deleted, or the tool no longer takes them."""
    shown = effect.shown.arguments
    if shown is None:
        return None
    # A migrated effect has no defaults filled in.
    return _as_shown(tool, made, None if effect.given == shown else effect.given, shown)


def _as_shown(
    tool: Tool, made: Arguments, given: Arguments | None, shown: Arguments
) -> CheckedCall | None:
    if (arguments := approved_arguments.as_shown(tool, given, shown)) is None:
        return None
    proposal = _proposal(tool, made, shown if given is None else given, shown)
    return CheckedCall(proposal, tool.checked(arguments))
