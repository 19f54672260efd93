"""What a scripted model is asked and what it replies, and both in OpenAI's chat format."""

import itertools
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from chordal_schemas.text import as_text

ids = itertools.count(1)


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any] | str
    id: str = field(default_factory=lambda: f"call_{next(ids)}")

    @property
    def raw(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    cut_off: bool = False
    input_tokens: int = 100
    output_tokens: int = 20
    stop: str | None = None
    """The provider's own word for why it stopped."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    """In Anthropic's format, where they are apart from `input_tokens`."""
    thinking: str = ""


def call(tool: str, /, **arguments: Any) -> Call:
    """A reply that calls a tool. Put several in a list to make them in one reply."""
    return Call(tool, arguments)


def say(result: object) -> Reply:
    """A reply that calls no tool, and so is an agent's result. Data is written as JSON."""
    return Reply(as_text(result))


def as_reply(said: object) -> Reply:
    match said:
        case Reply():
            return said
        case str():
            return Reply(said)
        case Call():
            return Reply(calls=[said])
        case list() | tuple() if said and all(isinstance(each, Call) for each in said):
            return Reply(calls=list(said))
    raise TypeError(f"A reply is say(...), call(...) or a list of calls, and not {said!r}.")


@dataclass
class Asked:
    """One request to the model."""

    model: str
    headers: dict[str, str] = field(repr=False)
    body: dict[str, Any] = field(repr=False)
    tools: list[str]
    system: str = ""
    said: list[str] = field(default_factory=list)
    """What the user's side said, in order: prompts and tool results."""
    results: list[str] = field(default_factory=list, repr=False)
    step: int = 0
    """How many replies the model has given in this conversation."""
    role: str = ""

    @property
    def prompt(self) -> str:
        return self.said[0]

    @property
    def last(self) -> str:
        return self.said[-1]

    @property
    def text(self) -> str:
        """The whole request, for checking that something is or is not in it."""
        return json.dumps(self.body, ensure_ascii=False)

    def hear(self, text: str, result: bool = False) -> None:
        self.said.append(text)
        self.results += [text] if result else []


def text_of(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def own_tools(names: Iterable[str]) -> list[str]:
    """Without the one that every agent has."""
    return [name for name in names if name != "give_up"]


def read_chat(asked: Asked) -> None:
    """Fills in `asked` from its body."""
    asked.tools = own_tools(each["function"]["name"] for each in asked.body.get("tools") or [])
    for message in asked.body["messages"]:
        if message["role"] in ("system", "developer"):
            asked.system += text_of(message["content"])
        elif message["role"] == "assistant":
            asked.step += 1
        else:
            asked.hear(text_of(message["content"]), message["role"] == "tool")


def write_chat(asked: Asked, reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text or None}
    message |= {"reasoning_content": reply.thinking} if reply.thinking else {}
    if reply.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.tool, "arguments": c.raw}}
            for c in reply.calls
        ]
    reason = "length" if reply.cut_off else "tool_calls" if reply.calls else "stop"
    return {
        "id": f"chat_{next(ids)}",
        "object": "chat.completion",
        "created": 1798000000,
        "model": asked.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reply.stop or reason}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }
