"""The OpenAI Agents SDK's items as Pydantic AI's messages, and back."""

from collections.abc import Iterator
from typing import Any

from agents.models.fake_id import FAKE_RESPONSES_ID
from pydantic_ai import messages as ai

from chordal_worker_pool.kinds.framework import common_messages


def parts_of(items: list[Any]) -> Iterator[Any]:
    names: dict[str, str] = {}
    for item in items:
        match item:
            case {"type": "function_call", "name": name, "call_id": id}:
                names[id] = name
                yield common_messages.tool_call(name, item["arguments"], id)
            case {"type": "function_call_output", "call_id": id}:
                yield ai.ToolReturnPart(names.get(id, "tool"), _content(item["output"]), id)
            case {"role": "user", "content": content}:
                yield ai.UserPromptPart(_content(content))
            case {"role": role, "content": content}:
                text = "".join(each for each in _content(content) if isinstance(each, str))
                yield (ai.TextPart if role == "assistant" else ai.SystemPromptPart)(text)
            case _:
                yield common_messages.opaque(item)


def _content(content: Any) -> Any:
    if isinstance(content, str):
        return content
    pieces = [
        common_messages.attachment(url)
        if (url := each.get("image_url") or each.get("file_url") or each.get("file_data"))
        else each.get("text", each.get("refusal")) or ""
        for each in content
    ]
    return common_messages.joined(pieces)


def as_input(messages: list[ai.ModelMessage]) -> dict[str, Any]:
    system = [p.content for m in messages for p in m.parts if isinstance(p, ai.SystemPromptPart)]
    return {"system_instructions": "\n\n".join(system) or None, "input": [*items_of(messages)]}


def items_of(messages: list[Any]) -> Iterator[dict[str, Any]]:
    for part in (part for message in messages for part in message.parts):
        match part:
            case ai.UserPromptPart(content=content):
                yield {"role": "user", "content": _blocks(content)}
            case ai.ToolReturnPart(content=content, tool_call_id=id):
                yield {"type": "function_call_output", "call_id": id, "output": _blocks(content)}
            case ai.ToolCallPart(tool_name=name, tool_call_id=id):
                yield {
                    "type": "function_call",
                    "name": name,
                    "call_id": id,
                    "arguments": part.args_as_json_str(),
                }
            case ai.TextPart(content=text):
                said = [{"type": "output_text", "text": text, "annotations": []}]
                yield {
                    "type": "message",
                    "id": FAKE_RESPONSES_ID,
                    "role": "assistant",
                    "status": "completed",
                    "content": said,
                }
            case _ if item := common_messages.item_in(part):
                yield item


def _blocks(content: Any) -> Any:
    if isinstance(content, str):
        return content
    return [
        {"type": "input_text", "text": each}
        if isinstance(each, str)
        else {"type": "input_image", "image_url": common_messages.url_of(each)}
        for each in content
    ]
