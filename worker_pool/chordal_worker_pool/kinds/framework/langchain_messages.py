"""LangChain's messages as Pydantic AI's, and back."""

import json
from collections.abc import Iterator
from typing import Any

from langchain_core import messages as lc
from pydantic_ai import messages as ai

from chordal_worker_pool.kinds.framework import common_messages


def parts_of(message: Any) -> Iterator[Any]:
    if isinstance(message, lc.AIMessage):
        blocks = message.content if isinstance(message.content, list) else []
        shown = ("text", "tool_use", "tool_call", "function_call")
        yield from (
            common_messages.opaque(e)
            for e in blocks
            if isinstance(e, dict) and e.get("type") not in shown
        )
        yield from [ai.TextPart(str(message.text))] if message.text else []
        yield from (
            ai.ToolCallPart(e["name"], e["args"], e["id"] or "") for e in message.tool_calls
        )
        yield from (
            ai.ToolCallPart(e["name"] or "", e["args"], e["id"] or "")
            for e in message.invalid_tool_calls
        )
    elif isinstance(message, lc.ToolMessage):
        yield ai.ToolReturnPart(message.name or "tool", _content(message), message.tool_call_id)
    elif isinstance(message, lc.SystemMessage):
        yield ai.SystemPromptPart(str(message.text))
    else:
        yield ai.UserPromptPart(_content(message))


def _content(message: Any) -> Any:
    if isinstance(message.content, str):
        return message.content
    pieces = [
        common_messages.attachment(
            each.get("url") or f"data:{each.get('mime_type')};base64,{each['base64']}"
        )
        if each.keys() & {"url", "base64"}
        else each.get("text") or json.dumps(each, default=str)
        for each in message.content_blocks
    ]
    return common_messages.joined(pieces)


def messages_of(messages: list[Any]) -> Iterator[lc.BaseMessage]:
    for message in messages:
        if isinstance(message, ai.ModelResponse):
            own = [*filter(None, map(common_messages.item_in, message.parts))]
            text = "".join(p.content for p in message.parts if isinstance(p, ai.TextPart))
            calls = [
                {"name": c.tool_name, "args": c.args_as_dict(), "id": c.tool_call_id}
                for c in message.tool_calls
            ]
            yield lc.AIMessage(
                [*own, *[{"type": "text", "text": text}] * bool(text)] if own else text,
                tool_calls=calls,
            )
            continue
        for part in message.parts:
            content = part.content
            if not isinstance(content, str):
                content = [
                    {"type": "text", "text": e}
                    if isinstance(e, str)
                    else {"type": "image_url", "image_url": {"url": common_messages.url_of(e)}}
                    for e in content
                ]
            if isinstance(part, ai.ToolReturnPart):
                yield lc.ToolMessage(content, tool_call_id=part.tool_call_id, name=part.tool_name)
            else:
                yield (
                    lc.SystemMessage if isinstance(part, ai.SystemPromptPart) else lc.HumanMessage
                )(content)
