"""Loads a team's hooks, and calls those of one piece of work in order."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chordal_cluster.runtime.isolation import calls
from chordal_cluster.store.claims import Claim
from chordal_cluster.team import team_code
from chordal_schemas import size_limits
from chordal_schemas.errors import CodeFailed, InputError, KnownFailure, NoEffectError
from chordal_schemas.hooks import Hooks, ModelCall, ToolCall
from chordal_schemas.text import clip, listed, suggestion

METHODS = [name for name in vars(Hooks) if not name.startswith("_")]


@dataclass(frozen=True)
class Hook:
    hooks: Hooks
    reference: str = ""
    folder: Path | None = None
    """Of the team whose code it is. Chordal's own hooks have none, and run on its event loop."""

    def has(self, method: str) -> bool:
        return getattr(type(self.hooks), method) is not getattr(Hooks, method)

    async def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.folder:
            return await calls.call(self.folder, function, *arguments)
        return await result if inspect.isawaitable(result := function(*arguments)) else result

    async def call(self, method: str, *arguments: Any) -> Any:
        try:
            said = await self.run(_refusals_returned(getattr(self.hooks, method)), *arguments)
        except CodeFailed as error:
            raise self.failure(method, f"raised {error}") from None
        if isinstance(said, NoEffectError):
            raise KnownFailure(str(said) or f"The hook {self.reference} refused it.")
        if not all(isinstance(each, AbstractContextManager) for each in arguments[0].during):
            raise self.failure(method, "added to `call.during` what a plain `with` cannot enter.")
        return said

    def failure(self, method: str, what: str) -> KnownFailure:
        return KnownFailure(f"The hook {self.reference}.{method} {what}")


def _refusals_returned(method: Callable[..., Any]) -> Callable[..., Any]:
    """So that a refusal is not logged and worded as a crash is."""

    async def awaiting(*arguments: Any) -> Any:
        try:
            return await method(*arguments)
        except NoEffectError as refusal:
            return refusal

    def calling(*arguments: Any) -> Any:
        try:
            return method(*arguments)
        except NoEffectError as refusal:
            return refusal

    return functools.wraps(method)(awaiting if inspect.iscoroutinefunction(method) else calling)


def load(folder: Path, reference: str) -> Hook:
    """A guardrail that is misspelt must not be skipped in silence."""
    given = team_code.load(folder, reference)
    kind = type(given) if isinstance(given, Hooks) else given
    if not (isinstance(kind, type) and issubclass(kind, Hooks)):
        raise InputError(f"{reference} should be a subclass of chordal.Hooks.")
    for name in dir(kind):
        if name.startswith(("before_", "after_")) and name not in METHODS:
            raise InputError(f'{reference}: "{name}" is no hook. {suggestion(name, METHODS)}')
    try:
        hook = Hook(kind() if given is kind else given, reference, folder)
    except Exception as error:
        text = team_code.describe(error, folder)
        raise InputError(f"{reference} could not be made, with no arguments: {text}") from None
    if not any(map(hook.has, METHODS)):
        raise InputError(f"{reference} has none of the methods {listed(METHODS)}.")
    return hook


class HookChain:
    """Its methods raise `KnownFailure` if a hook does."""

    def __init__(self, claim: Claim, hooks: Iterable[Hook]) -> None:
        self._claim, self._hooks = claim, list(hooks)
        self.references = [each.reference for each in self._hooks if each.folder]
        self.edits_replies = bool(self._having("after_model"))

    def _having(self, method: str) -> list[Hook]:
        return [each for each in self._hooks if each.has(method)]

    def about(self) -> dict[str, Any]:
        """The fields that every call has."""
        message, context = self._claim.lease.message, self._claim.settings.context
        work = {"job": message.job, "subtask": message.subtask, "worker": message.worker}
        return work | {"context": copy.deepcopy(context) if self.references else context}

    async def before_model(self, call: ModelCall) -> None:
        if any(each.folder for each in self._having("before_model")):
            call.messages = copy.deepcopy(call.messages)
        for hook in self._having("before_model"):
            if isinstance(said := await hook.call("before_model", call), list):
                call.messages = said
            elif said is not None and said is not call:
                raise hook.failure("before_model", _returned(said, "raise to stop the call"))

    async def after_model(self, call: ModelCall) -> None:
        from pydantic_ai.messages import ModelResponse, TextPart

        for hook in self._having("after_model"):
            said = await hook.call("after_model", call, call.reply)
            if isinstance(said, str):
                others = [part for part in call.reply.parts if not isinstance(part, TextPart)]
                place = sum(part.part_kind == "thinking" for part in others)
                others[place:place] = [TextPart(said)] if said else []
                said = replace(call.reply, parts=others)
            if not isinstance(said, ModelResponse | None):
                raise hook.failure("after_model", _returned(said, "return the reply, or text"))
            call.reply = said or call.reply

    async def before_call(self, method: str, call: ToolCall) -> None:
        """Leaves `call.instead` async."""
        call.instead, call.during = None, []
        for hook in self._having(method):
            # Each has its own arguments, so that none can hide them from the next.
            own = replace(call, arguments=copy.deepcopy(call.arguments))
            if (said := await hook.call(method, own)) is not None and said is not own:
                advice = "raise chordal.NoEffectError to refuse the call"
                raise hook.failure(method, _returned(said, advice))
            if own.instead is not None:
                try:
                    inspect.signature(own.instead).bind()
                except (TypeError, ValueError):
                    text = "should set `call.instead` to a function that takes no arguments."
                    raise hook.failure(method, text) from None
                call.instead = functools.partial(hook.run, own.instead)
                return

    async def after_tool(self, call: ToolCall, result: str) -> str:
        for hook in self._having("after_tool"):
            own = replace(call, arguments=copy.deepcopy(call.arguments))
            if (said := await hook.call("after_tool", own, result)) is not None:
                result = size_limits.as_result(said)
        return result


def _returned(value: object, advice: str) -> str:
    kind = clip(type(value).__name__, 80)
    return f"returned a value of type {kind}. It should return None, or {advice}."
