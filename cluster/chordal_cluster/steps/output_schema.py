"""Holds a result or an answer to its `output` type, and to the limits on any output."""

import dataclasses
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PydanticUserError, RootModel, TypeAdapter, ValidationError

from chordal_cluster import fingerprint
from chordal_cluster.extraction.tables import dates
from chordal_cluster.models.replies import declared_types, loose_json
from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_cluster.store.rows import dumps
from chordal_cluster.team import team_code
from chordal_schemas import json_schemas, size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import as_text, clip

CHECKED = "$checked"
"""Marks an output that was checked as an instance, and holds a digest of the type's schema.

Its JSON need not be valid input for its own type. The mark is part of the data because an
effect's output is stored before it is judged, and is judged again when it is replayed.
"""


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
            output = self.parsed(output)
        return await self._check(output, written)

    async def check_part(self, value: Any) -> Any:
        """For a value from within a model's JSON."""
        if self.schema is None:
            return size_limits.plain_output(as_text(value))
        return await self._check(declared_types.output(value, self.schema), written=True)

    def narrowed(self, schema: dict[str, Any] | None) -> "OutputSchema":
        """A result must then match a subtask's own `output` too."""
        if schema is None:
            return self
        own = _from_plan(self._given[0], dumps(schema))
        return own if self.schema is None else _Both(self, own)

    async def _check(self, output: Any, written: bool) -> Any:
        marked = output if isinstance(output, dict) and CHECKED in output and not written else {}
        output = size_limits.plain_output(marked.get("output", output))
        if self.schema is None:
            return output
        if marked.get(CHECKED) == self._digest:
            problems = marked.get("problems")
        else:  # A type's validators are team code.
            problems, output = await self._code.call([self, output])
        if problems:
            raise InputError(f"The output does not match `output`: {'; '.join(problems[:10])}")
        return size_limits.plain_output(output)

    def parsed(self, text: str) -> Any:
        wants_text = (self.schema or {}).get("type") == "string"
        try:
            value = loose_json.parse(text)
        except ValueError as error:
            if wants_text:
                return text
            raise InputError(f"The output should be JSON that matches `output`: {error}") from None
        if wants_text and not isinstance(value, str):
            return text
        return declared_types.output(value, self.schema or {})

    def from_function(self, result: Any) -> Any:
        """What a function returned, as JSON for `check`. It runs where the function did."""
        data = size_limits.plain_output(result)
        checked = self._type and _checked_instance(self._type, result)
        return size_limits.plain_output({CHECKED: self._digest, **checked}) if checked else data

    @functools.cached_property
    def _digest(self) -> str:
        return fingerprint.digest(self.schema)[:16]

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
        kind = jsonschema.validators.validator_for(schema)
        formats = jsonschema.FormatChecker(["date"])
        return kind(schema, registry=referencing.Registry(), format_checker=formats)


@functools.lru_cache(64)
def _from_plan(folder: Path, schema: str) -> OutputSchema:
    return OutputSchema(folder, json.loads(schema))


class _Both(OutputSchema):
    def __init__(self, of_worker: OutputSchema, of_subtask: OutputSchema) -> None:
        self._of_worker, self._of_subtask = of_worker, of_subtask
        self.schema = json_schemas.both(of_worker.schema or {}, of_subtask.schema or {})

    async def _check(self, output: Any, written: bool) -> Any:
        checked = await self._of_worker._check(output, written)
        if isinstance(output, dict) and isinstance(checked, dict) and CHECKED not in output:
            # A Pydantic model drops the fields that it does not have.
            asked = json_schemas.part(self._of_subtask.schema or {}, "properties")
            checked = checked | {n: output[n] for n in asked if n in output and n not in checked}
        return await self._of_subtask._check(checked, written=True)


def validated(rule: OutputSchema, output: Any) -> tuple[list[str], Any]:
    return rule.validated(output)


def _checked_instance(adapter: TypeAdapter[Any], result: Any) -> dict[str, Any] | None:
    """Null if it holds no model, or is not of the type as it stands. Its JSON is then checked."""
    models: list[BaseModel] = []
    try:
        fields = _by_name(result, models)
        if not models:
            return None
        value = adapter.validate_python(result)
        output = adapter.dump_python(value, mode="json", by_alias=True, warnings="error")
    except Exception:
        return None
    try:
        # Pydantic takes an instance on trust, although it may have been changed since it was made.
        adapter.validate_python(fields, strict=False, by_name=True)
    except ValidationError as error:
        return {"output": output, "problems": problems_in(error)}
    except Exception:  # A validator that is written for raw input only.
        pass
    return {"output": output}


def _by_name(value: Any, models: list[Any]) -> Any:
    """With each model as a dict of its fields' own values, and added to `models`."""
    if isinstance(value, Iterator):
        raise TypeError("It can be read only once.")
    if isinstance(value, BaseModel) or hasattr(type(value), "__pydantic_fields__"):
        models.append(value)
    if isinstance(value, BaseModel):
        value = value.root if isinstance(value, RootModel) else dict(iter(value))
    elif dataclasses.is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    if isinstance(value, dict):
        return {key: _by_name(each, models) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_by_name(each, models) for each in value]
    return value


def _without_value(error: Any) -> str:
    if error.validator == "format":
        is_in_doubt = len(set(dates.readings(error.instance).values())) > 1
        cause = "could have the day or the month first" if is_in_doubt else "is no date"
        return f"it {cause}. It should be YYYY-MM-DD"
    message, value = str(error.message), repr(error.instance)
    return clip("it" + message.removeprefix(value) if message.startswith(value) else message, 300)


def as_json(schema: dict[str, Any]) -> str:
    """What a model is told of it."""
    return f"Give your result as JSON alone, matching this schema:\n{json.dumps(schema)}"


def problems_in(error: ValidationError) -> list[str]:
    return [f"{'.'.join(map(str, each['loc'])) or 'it'}: {each['msg']}" for each in error.errors()]
