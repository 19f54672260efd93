"""A scripted reply as server-sent events, with the habits that real servers have."""

import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from chordal.testing.messages import as_reply
from harness.providers import formats


@dataclass
class Stream:
    """`pieces` may block. With a `tool`, they are its arguments. With no `stop`, it breaks off."""

    pieces: Iterable[str]
    tool: str | None = None
    stop: bool = True


@dataclass
class Streamed:
    """Any reply in small pieces, each with the usage so far, if a stream was asked for."""

    reply: object
    habit: Callable = lambda chunks: chunks
    """Changes the list of events. An event that is bytes is sent as it is."""


def events(asked, stream):
    if isinstance(stream, Stream):
        made = (_anthropic if asked.format == "anthropic" else _chat)(asked, stream)
    else:
        body = formats.write(asked, as_reply(stream.reply))
        made = stream.habit(list(IN_PIECES[asked.format](body)))
    for event in made:
        if isinstance(event, bytes):
            yield event
            continue
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n".encode()


def _chat(asked, stream):
    def chunk(delta, reason=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
        return {
            "id": "1",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": asked.model,
            "choices": choices,
        }

    if stream.tool:
        function = {"name": stream.tool, "arguments": ""}
        yield chunk(
            {"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": function}]}
        )
    for piece in stream.pieces:
        called = {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
        yield chunk(called if stream.tool else {"content": piece})
    if stream.stop:
        yield chunk({}, "tool_calls" if stream.tool else "stop")
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        yield chunk({}) | {"choices": [], "usage": usage}


def _anthropic(asked, stream):
    message = {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": asked.model,
        "content": [],
    }
    yield {
        "type": "message_start",
        "message": message | {"usage": {"input_tokens": 100, "output_tokens": 0}},
    }
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for piece in stream.pieces:
        yield {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "text_delta", "text": piece},
        }
    if stream.stop:
        yield {"type": "content_block_stop", "index": 0}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 20},
        }
        yield {"type": "message_stop"}


def _pieces(text):
    return [text[at : at + 4] for at in range(0, len(text or ""), 4)]


def _chat_in_pieces(body):
    [choice], usage = body.pop("choices"), body.pop("usage")
    message = choice["message"]
    deltas = [{"role": "assistant"}]
    for name in ("reasoning_content", "content"):
        deltas += [{name: piece} for piece in _pieces(message.get(name))]
    for index, call in enumerate(message.get("tool_calls", [])):
        whole, header = call["function"]["arguments"], call["function"] | {"arguments": ""}
        deltas.append({"tool_calls": [call | {"index": index, "function": header}]})
        for piece in _pieces(whole):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    body["object"] = "chat.completion.chunk"
    for number, delta in enumerate([*deltas, {}]):
        reason = None if delta else choice["finish_reason"]
        written = usage["completion_tokens"] * number // len(deltas)
        running = {"completion_tokens": written, "total_tokens": usage["prompt_tokens"] + written}
        choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
        yield body | {"choices": choices, "usage": usage | running}
    yield body | {"choices": [], "usage": usage}
    yield DONE


def _responses_in_pieces(body):
    begun = body | {"status": "in_progress", "output": []}
    yield {"type": "response.created", "response": begun}
    for index, item in enumerate(body["output"]):
        at = {"output_index": index}
        yield at | {"type": "response.output_item.added", "item": item}
        kind = "function_call_arguments" if "arguments" in item else "output_text"
        for piece in _pieces(item.get("arguments") or item.get("content", [{}])[0].get("text")):
            yield at | {"type": f"response.{kind}.delta", "delta": piece}
            yield {"type": "response.in_progress", "response": begun}
        yield at | {"type": "response.output_item.done", "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def _anthropic_in_pieces(body):
    usage, written = body["usage"], itertools.count()
    begun = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": body | begun}
    for index, block in enumerate(body["content"]):
        name = {"tool_use": "input"}.get(block["type"], block["type"])
        whole, is_call = block[name], name == "input"
        kind, field = ("input_json", "partial_json") if is_call else (name, name)
        empty = block | {name: {} if is_call else ""}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for piece in _pieces(json.dumps(whole) if is_call else whole):
            delta = {"type": f"{kind}_delta", field: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            running = {"output_tokens": min(next(written), usage["output_tokens"])}
            yield {"type": "message_delta", "delta": {}, "usage": running}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def _gemini_in_pieces(body):
    [candidate] = body["candidates"]
    for part in candidate["content"]["parts"]:
        for piece in [part | {"text": text} for text in _pieces(part.get("text"))] or [part]:
            yield body | {"candidates": [{"content": {"role": "model", "parts": [piece]}}]}
    yield body | {"candidates": [candidate | {"content": {"role": "model", "parts": []}}]}


DONE = b"data: [DONE]\n\n"
IN_PIECES = {
    "chat": _chat_in_pieces,
    "responses": _responses_in_pieces,
    "anthropic": _anthropic_in_pieces,
    "gemini": _gemini_in_pieces,
}


def _call_in(chunk):
    choices = chunk is not DONE and chunk["choices"]
    return choices[0]["delta"].get("tool_calls", [{}])[0] if choices else {}


def _call_index(chunk):
    return _call_in(chunk).get("index")


def _calls(change):
    """A habit in the chat format. `change` gives a call's new deltas, from its usual ones."""

    def habit(chunks):
        for index, group in itertools.groupby(chunks, _call_index):
            group = list(group)
            if index is None:
                yield from group
                continue
            head, *rest = (_call_in(each) for each in group)
            pieces = [each["function"]["arguments"] for each in rest]
            for delta in change(index, head["id"], head["function"]["name"], pieces):
                yield group[0] | {"choices": [{"index": 0, "delta": {"tool_calls": [delta]}}]}

    return habit


def _delta(index=None, id=None, name=None, arguments=None):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}


def _after(head, index, pieces):
    return [head, *(_delta(index, arguments=piece) for piece in pieces)]


def _chunks(change):
    """A habit in the chat format. `change` gives a chunk's new form, or None to leave it out."""
    return lambda chunks: filter(None, (c if c is DONE else change(c) for c in chunks))


def _usage_only_in(place):
    def change(chunk):
        usage = chunk.pop("usage")
        if chunk["choices"] and chunk["choices"][0]["finish_reason"]:
            place(chunk, usage)
        return chunk["choices"] and chunk

    return _chunks(change)


def _framed(form):
    return _chunks(lambda chunk: form(json.dumps(chunk, ensure_ascii=False)).encode())


def _interleaved(chunks):
    calls = [list(group) for at, group in itertools.groupby(chunks, _call_index) if at is not None]
    mixed = [chunk for row in itertools.zip_longest(*calls) for chunk in row if chunk]
    return [c for c in chunks[:-3] if c not in mixed] + mixed + chunks[-3:]


_ids = (f"fresh_{n}" for n in itertools.count())
_whole = "".join
NO_REASON = _chunks(lambda c: c | {"choices": [e | {"finish_reason": None} for e in c["choices"]]})
NO_USAGE = _chunks(lambda c: c["choices"] and c | {"usage": None})
HABITS = {
    "running usage": lambda chunks: chunks,
    "usage in the choice": _usage_only_in(lambda c, usage: c["choices"][0].update(usage=usage)),
    "usage in x_groq": _usage_only_in(lambda c, usage: c.update(x_groq={"usage": usage})),
    "usage of zeros last": lambda chunks: [
        *chunks[:-1],
        chunks[-2] | {"usage": dict.fromkeys(chunks[-2]["usage"], 0)},
    ],
    "no finish reason": NO_REASON,
    "no [DONE]": lambda chunks: chunks[:-1],
    "a first chunk with no choices": lambda chunks: [{"id": "", "choices": None}, *chunks],
    "comments and pings": _framed(lambda data: f": WAIT\n\ndata: ping\n\ndata: {data}\n\n"),
    "CRLF and no space": _framed(lambda data: f"data:{data}\r\n\r\n"),
    "no blank lines": _framed(lambda data: f"data: {data}\n"),
    "lines of JSON": _framed(lambda data: f"{data}\n"),
    "data on two lines": _framed(lambda data: f"data: {{\ndata: {data[1:]}\n\n"),
    "calls interleaved": _interleaved,
    "name in every chunk": _calls(
        lambda n, id, name, pieces: [
            _delta(n, None if at else id, name, p) for at, p in enumerate(pieces)
        ]
    ),
    "id and name in every chunk": _calls(
        lambda n, id, name, pieces: [_delta(n, id, name, p) for p in ["", *pieces, ""]]
    ),
    "a new id in every chunk": _calls(
        lambda n, id, name, pieces: [_delta(n, next(_ids), name, p) for p in ["", *pieces]]
    ),
    "empty id and name later": _calls(
        lambda n, id, name, pieces: [_delta(n, id, name), *(_delta(n, "", "", p) for p in pieces)]
    ),
    "name in pieces": _calls(
        lambda n, id, name, pieces: (
            _after(_delta(n, id, name[:2]), n, []) + _after(_delta(n, None, name[2:]), n, pieces)
        )
    ),
    "name last": _calls(
        lambda n, id, name, pieces: [*_after(_delta(n, id), n, pieces), _delta(n, None, name)]
    ),
    "every call at index 0": _calls(
        lambda n, id, name, pieces: _after(_delta(0, id, name), 0, pieces)
    ),
    "no index": _calls(lambda n, id, name, pieces: _after(_delta(None, id, name), None, pieces)),
    "no index and no id": _calls(
        lambda n, id, name, pieces: [_delta(None, "", name, _whole(pieces))]
    ),
    "index 0 and no id": _calls(
        lambda n, id, name, pieces: _after(_delta(0, None, name), 0, pieces)
    ),
    "one id for all": _calls(lambda n, id, name, pieces: [_delta(n, "0", name, p) for p in pieces]),
    "a new index in every chunk": _calls(
        lambda n, id, name, pieces: (
            [_delta(n * 100, id, name)]
            + [_delta(n * 100 + at, arguments=p) for at, p in enumerate(pieces, 1)]
        )
    ),
    "each call at two indexes": _calls(
        lambda n, id, name, pieces: [_delta(2 * n + k, id, name, _whole(pieces)) for k in (0, 1)]
    ),
    "arguments as an object": _calls(
        lambda n, id, name, pieces: _after(_delta(n, id, name, {}), n, [json.loads(_whole(pieces))])
    ),
    "arguments open with {}": _calls(
        lambda n, id, name, pieces: _after(_delta(n, id, name, "{}"), n, pieces)
    ),
    "arguments so far in every chunk": _calls(
        lambda n, id, name, pieces: _after(_delta(n, id, name), n, itertools.accumulate(pieces))
    ),
    "arguments again at the end": _calls(
        lambda n, id, name, pieces: _after(_delta(n, id, name), n, [*pieces, _whole(pieces)])
    ),
    "the call again at the end": _calls(
        lambda n, id, name, pieces: (
            _after(_delta(n, id, name), n, pieces)
            + [_delta(n, id, name, _whole(pieces).replace(": ", ":"))]
        )
    ),
}
