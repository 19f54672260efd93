"""The wire formats of OpenAI (chat and responses), Anthropic and Gemini."""

import itertools
import json
from dataclasses import dataclass, field

_ids = itertools.count(1)


@dataclass
class Call:
    tool: str
    arguments: dict | str
    id: str = field(default_factory=lambda: f"call_{next(_ids)}")

    @property
    def raw(self):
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


@dataclass
class Asked:
    """One request, the same whatever its format."""

    format: str
    model: str
    headers: dict
    body: dict
    tools: list[str]
    system: str = ""
    said: list[str] = field(default_factory=list)
    """What the user's side said, in order: prompts and tool results."""
    results: list[str] = field(default_factory=list)
    step: int = 0
    """How many replies the model has given in this conversation."""
    at: float = 0
    answered: bool = False

    @property
    def prompt(self):
        return self.said[0]

    @property
    def last(self):
        return self.said[-1]

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def is_supervisor(self):
        return "delegate" in self.tools

    def hear(self, text, result=False):
        self.said.append(text)
        self.results += [text] if result else []


def _text(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def read(path, headers, body):
    tools = body.get("tools") or []
    if path.endswith("/chat/completions"):
        asked = Asked("chat", body["model"], headers, body, [t["function"]["name"] for t in tools])
        for message in body["messages"]:
            if message["role"] in ("system", "developer"):
                asked.system += _text(message["content"])
            elif message["role"] == "assistant":
                asked.step += 1
            else:
                asked.hear(_text(message["content"]), message["role"] == "tool")
    elif path.endswith("/responses"):
        asked = Asked("responses", body["model"], headers, body, [t["name"] for t in tools])
        for by_model, items in itertools.groupby(
            body["input"],
            lambda i: i.get("role") == "assistant" or i.get("type") == "function_call",
        ):
            asked.step += by_model
            for item in [] if by_model else items:
                if item.get("role") in ("system", "developer"):
                    asked.system += _text(item["content"])
                else:
                    asked.hear(_text(item.get("output") or item["content"]), "output" in item)
    elif "/messages" in path:
        asked = Asked("anthropic", body["model"], headers, body, [t["name"] for t in tools])
        asked.system = _text(body.get("system", ""))
        for message in body["messages"]:
            asked.step += message["role"] == "assistant"
            for part in message["content"] if message["role"] == "user" else []:
                result = part["type"] == "tool_result"
                asked.hear(_text(part["content"]) if result else part.get("text", ""), result)
    else:
        names = [f["name"] for tool in tools for f in tool["functionDeclarations"]]
        asked = Asked("gemini", path.split("/")[-1].split(":")[0], headers, body, names)
        asked.system = _text(body["systemInstruction"]["parts"])
        for message in body["contents"]:
            asked.step += message["role"] == "model"
            for part in message["parts"] if message["role"] == "user" else []:
                result = part.get("functionResponse")
                text = next(iter(result["response"].values())) if result else part.get("text", "")
                asked.hear(text, bool(result))
    return asked


def write(asked, reply):
    writers = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    return writers[asked.format](asked.model, reply)


def _chat(model, reply):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.tool, "arguments": c.raw}}
            for c in reply.calls
        ]
    reason = "length" if reply.cut_off else "tool_calls" if reply.calls else "stop"
    return {
        "id": f"chat_{next(_ids)}",
        "object": "chat.completion",
        "created": 1798000000,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reply.stop or reason}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _responses(model, reply):
    output = [
        {"type": "function_call", "call_id": c.id, "name": c.tool, "arguments": c.raw}
        for c in reply.calls
    ]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant"}
        output.insert(0, message | {"status": "completed", "content": content})
    return {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": 1798000000,
        "model": model,
        "status": "incomplete" if reply.stop else "completed",
        "incomplete_details": reply.stop and {"reason": reply.stop},
        "output": output,
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def _anthropic(model, reply):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": c.id, "name": c.tool, "input": c.arguments} for c in reply.calls
    ]
    return {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": reply.stop
        or ("max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"),
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "cache_read_input_tokens": reply.cache_read_tokens,
            "cache_creation_input_tokens": reply.cache_write_tokens,
        },
    }


def _gemini(model, reply):
    parts = [{"text": reply.text}] if reply.text else []
    parts += [
        {"functionCall": {"name": c.tool, "args": c.arguments}, "thoughtSignature": "c2lnbmVk"}
        for c in reply.calls
    ]
    reason = "MAX_TOKENS" if reply.cut_off else "STOP"
    return {
        "candidates": [
            {"content": {"role": "model", "parts": parts}, "finishReason": reply.stop or reason}
        ],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
    }
