"""The prompt of `assignment.model`, and its reply as the type that was asked for."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters

from chordal_cluster.steps.output_schema import OutputSchema, as_json, problems_in
from chordal_cluster.store.rows import dumps
from chordal_schemas.errors import InputError, StepError
from chordal_schemas.journal import Reply
from chordal_worker_pool.durable.messages import ModelStep


class PromptedOutput:
    def __init__(self, folder: Path, output: Any) -> None:
        """`output` is a type, a JSON Schema, or null for text."""
        is_type = not (output is None or output is str or isinstance(output, dict))
        self._type = TypeAdapter(output) if is_type else None
        schema = self._type.json_schema() if self._type else None if output is str else output
        self._rule = OutputSchema(folder, schema)

    def step(self, prompt: str, model: str | None) -> ModelStep:
        schema = self._rule.schema
        system = [ai.SystemPromptPart(as_json(schema))] if schema else []
        request = ai.ModelRequest([*system, ai.UserPromptPart(prompt)])
        return ModelStep([request], ModelRequestParameters(), model, reply_schema=schema)

    def read(self, reply: Reply) -> Any:
        if reply.cut_off:
            raise StepError(f"The reply was cut off at {reply.max_output_tokens:,} tokens.")
        if self._rule.schema is None:
            return reply.text
        try:
            value = self._rule.parsed(reply.text)
            if self._type:
                return self._type.validate_json(dumps(value))
            problems, _ = self._rule.validated(value)
        except ValidationError as error:
            problems = problems_in(error)
        except InputError as error:
            raise StepError(str(error)) from None
        if problems:
            raise StepError(f"The reply does not match `output`: {'; '.join(problems[:10])}")
        return value
