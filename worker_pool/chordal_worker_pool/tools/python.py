"""A team's Python function as a tool: its schema, its hidden parameters, and how it is called."""

import contextlib
import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pydantic_ai
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from chordal_cluster import secrets
from chordal_cluster.models.providers import tool_schemas
from chordal_cluster.models.replies import declared_types
from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_cluster.steps.output_schema import problems_in
from chordal_cluster.steps.tools import Tool
from chordal_cluster.team import callables, team_code
from chordal_cluster.team.callables import HIDDEN
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.team.spec import ToolSpec
from chordal_worker_pool.worker import Attempt


class TypedTool(Tool):
    """Takes its schema from a function's signature and docstring."""

    hidden: tuple[str, ...] = HIDDEN

    def __init__(self, folder: Path, spec: ToolSpec, function: Callable[..., Any]) -> None:
        self.spec = spec
        self.repeatable = spec.repeatable
        self._folder = folder
        self._function = function
        name = tool_schemas.portable_name(spec.name)
        try:
            self._parameters = callables.parameters(function)
            shown = callables.signature(function, self.hidden).parameters.values()
            stand_in = callables.stand_in(function, shown, callables.docstring(function))
            tool = pydantic_ai.Tool(stand_in, name=name, takes_ctx=False)
        except Exception as error:
            raise InputError(f"{spec.use} cannot be a tool: {error}") from None
        self.keyed = "idempotency_key" in self._parameters
        self._validator = tool.function_schema.validator
        self._only_parameter = tool.function_schema.single_arg_name
        self.definition = tool.tool_def
        self.definition.metadata = {declared_types.ONLY_PARAMETER: self._only_parameter}

    def checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        # A model that offers a hidden parameter is overruled.
        hidden = self._parameters.keys() & self.hidden
        arguments = tool_schemas.own_names(self.definition, arguments)
        offered = {name: value for name, value in arguments.items() if name not in hidden}
        for name, each in self._parameters.items():
            if each.kind is each.VAR_POSITIONAL:
                offered.setdefault(name, [])
        try:
            return dict(self._validator.validate_python(offered))
        except ValidationError as error:
            raise InputError(f"Wrong arguments: {'; '.join(problems_in(error))}") from None
        except Exception as error:
            why = team_code.describe(error, self._folder)
            raise InputError(f"Wrong arguments: {why}") from None

    def completed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        values = to_jsonable_python(
            self.checked(arguments),
            by_alias=True,
            bytes_mode="base64",
            inf_nan_mode="strings",
            fallback=lambda value: f"<{type(value).__name__}>",
        )
        if self._only_parameter:  # The model is offered that one's fields.
            values = values[self._only_parameter]
        known = self.parameters
        found = self.defaults | {k: v for k, v in values.items() if k in known}
        return dict(secrets.hide_in({name: found[name] for name in known if name in found}))


class FunctionTool(TypedTool):
    def __init__(self, folder: Path, spec: ToolSpec) -> None:
        self._code = TeamFunction(folder, spec.use, size_limits.as_result)
        super().__init__(folder, spec, self._code.function)
        shown = callables.signature(self._function, HIDDEN).parameters.values()
        has_code = any(map(callables.may_run_team_code, shown))
        self._trial = TeamFunction(folder, f"{__name__}:_validate", bool) if has_code else None

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionTool, (self._folder, self.spec)

    async def try_validators(self, arguments: dict[str, Any]) -> None:
        if self._trial:
            await self._trial.call([self, arguments], isolate=self.spec.process)

    async def run(self, attempt: Attempt, arguments: dict[str, Any], key: str) -> str:
        hidden = {"context": copy.deepcopy(attempt.assignment.context), "idempotency_key": key}
        named = arguments | {name: hidden[name] for name in HIDDEN if name in self._parameters}
        starred = any(each.kind is each.VAR_POSITIONAL for each in self._parameters.values())
        positional: list[Any] = []
        for name, each in self._parameters.items():
            if each.kind is each.VAR_POSITIONAL:
                positional += named.pop(name, [])
            elif each.kind is each.POSITIONAL_ONLY or (starred and each.kind < each.VAR_POSITIONAL):
                positional.append(named.pop(name, each.default))
        result = await self._code.call(positional, named, isolate=self.spec.process, as_json=True)
        return str(result)


def _validate(tool: FunctionTool, arguments: dict[str, Any]) -> None:
    with contextlib.suppress(InputError):
        tool.completed(arguments)
