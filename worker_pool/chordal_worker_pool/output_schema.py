"""Holds a worker's output to its `output` type, and to the limits on any output."""

import functools
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from chordal_cluster.isolation.team_function import TeamFunction
from chordal_cluster.models import loose_json
from chordal_cluster.store.rows import dumps
from chordal_cluster.team import team_code
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip


class OutputSchema:
    def __init__(self, folder: Path, output: str | dict[str, Any] | None) -> None:
        self._given = folder, output
        self._type: TypeAdapter[Any] | None = None
        self.schema: dict[str, Any] | None = None
        named = team_code.load(folder, output) if isinstance(output, str) else output
        self._code = TeamFunction(folder, f"{__name__}:validated", list)
        if named is None or isinstance(named, dict):
            self.schema = named
            return
        try:
            self._type = TypeAdapter(named)
            self.schema = self._type.json_schema()
        except PydanticUserError as error:
            raise InputError(f"{output} is not a Pydantic model: {error.message}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return OutputSchema, self._given

    async def check(self, output: Any, written: bool) -> Any:
        """`output` as plain JSON. With `written`, it is a model's text, to be parsed if typed."""
        if written and isinstance(output, str) and self.schema is not None:
            output = self._parsed(output)
        output = size_limits.plain(output, "The output", size_limits.OUTPUT_BYTES)
        if self.schema is None:
            return output
        # A type's validators are team code.
        problems, output = await self._code.call([self, output])
        if problems:
            raise InputError(f"The output does not match `output`: {'; '.join(problems[:10])}")
        return size_limits.plain(output, "The output", size_limits.OUTPUT_BYTES)

    def _parsed(self, text: str) -> Any:
        wants_text = (self.schema or {}).get("type") == "string"
        try:
            value = loose_json.parse(text)
        except ValueError as error:
            if wants_text:
                return text
            raise InputError(f"The output should be JSON that matches `output`: {error}") from None
        return text if wants_text and not isinstance(value, str) else value

    # Problems leave out the values, which may be private to this worker.
    def validated(self, output: Any) -> tuple[list[str], Any]:
        if self._type is None:
            errors = self._validator.iter_errors(output)
            return [f"{error.json_path}: {_without_value(error)}" for error in errors], output
        try:
            value = self._type.validate_json(dumps(output))
        except ValidationError as error:
            return problems_in(error), None
        return [], self._type.dump_python(value, mode="json", by_alias=True)

    @functools.cached_property
    def _validator(self) -> Any:
        import jsonschema
        import referencing

        # An empty registry keeps a $ref from being fetched over the network.
        schema = self.schema or {}
        return jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())


def validated(rule: OutputSchema, output: Any) -> tuple[list[str], Any]:
    return rule.validated(output)


def _without_value(error: Any) -> str:
    message, value = str(error.message), repr(error.instance)
    return clip("it" + message.removeprefix(value) if message.startswith(value) else message, 300)


def problems_in(error: ValidationError) -> list[str]:
    return [f"{'.'.join(map(str, each['loc'])) or 'it'}: {each['msg']}" for each in error.errors()]
