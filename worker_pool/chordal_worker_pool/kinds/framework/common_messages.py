"""What it takes to put a prompt in Pydantic AI's form, which hooks and the journal know."""

import contextlib
import json
from collections.abc import Iterable
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

NO_PARAMETERS = {"type": "object", "properties": {}}
CHOICES = {"any": "required", "required": "required", "none": "none", "auto": None}


def grouped(parts: list[Any]) -> list[ai.ModelMessage]:
    """Pydantic AI's parts, in order, as its requests and responses."""
    messages: list[Any] = []
    for part in parts:
        is_models = isinstance(part, ai.TextPart | ai.ToolCallPart | ai.ThinkingPart)
        kind = ai.ModelResponse if is_models else ai.ModelRequest
        if not (messages and isinstance(messages[-1], kind)):
            messages.append(kind([]))
        messages[-1].parts.append(part)
    return messages


def opaque(item: object) -> ai.ThinkingPart:
    """What only its provider understands. It is counted, and no hook changes it."""
    return ai.ThinkingPart("", signature=json.dumps(item, default=str))


def item_in(part: Any) -> Any:
    """Null unless it is `opaque`."""
    is_opaque = isinstance(part, ai.ThinkingPart) and not (part.content or part.provider_name)
    return json.loads(part.signature or "null") if is_opaque else None


def attachment(url: str) -> ai.UserContent:
    return ai.BinaryContent.from_data_uri(url) if url.startswith("data:") else ai.ImageUrl(url)


def joined(pieces: list[Any]) -> Any:
    return "\n".join(pieces) if all(isinstance(each, str) for each in pieces) else pieces


def url_of(content: Any) -> str:
    return content.data_uri if isinstance(content, ai.BinaryContent) else str(content.url)


def tool_call(name: str, written: str, id: str) -> ai.ToolCallPart:
    with contextlib.suppress(ValueError):
        if isinstance(arguments := json.loads(written or "{}"), dict):
            return ai.ToolCallPart(name, arguments, id)
    return ai.ToolCallPart(name, written, id)


def parameters(
    tools: Iterable[tuple[Any, Any, Any]], schema: dict[str, Any] | None
) -> ModelRequestParameters:
    """Each tool is its name, its description and its parameters. `schema` is that of the reply."""
    functions = [
        ToolDefinition(name=name, description=text, parameters_json_schema=takes or NO_PARAMETERS)
        for name, text, takes in tools
    ]
    if schema is None:
        return ModelRequestParameters(function_tools=functions)
    # Should Chordal make the call, it asks for the schema in the prompt, as any model allows.
    wanted = OutputObjectDefinition(json_schema=schema)
    return ModelRequestParameters(
        function_tools=functions, output_mode="prompted", output_object=wanted
    )


def tool_choice(choice: Any) -> str | list[str] | None:
    """From the ways in which OpenAI and Anthropic write it."""
    if isinstance(choice, dict):
        choice = choice.get("function", choice).get("name") or choice.get("type")
    return CHOICES.get(choice, [choice]) if isinstance(choice, str) else None
