"""What the real providers refuse with a 400, as their API references and error messages say."""

import base64
import contextlib
import hashlib
import io
import json
import re

from PIL import Image

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
GEMINI_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}")
MOST_CACHE_MARKS = 4
BIND_THINKING = ("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5")
UNFORCED = re.compile("claude-(sonnet|opus)-5[.-]5")


def refusal(asked):
    """The first thing that is wrong with the request, or None."""
    rules = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    if len(set(asked.tools)) < len(asked.tools):
        return "Tool names must be unique."
    for name in asked.tools:
        if not (GEMINI_NAME if asked.format == "gemini" else NAME).fullmatch(name):
            return f"The tool name {name} does not match the pattern."
    if UNFORCED.search(asked.model) and asked.body.get("tool_choice") in (
        "required",
        {"type": "any"},
    ):
        return "tool_choice: this model does not support forced tool use."
    return next(_images(asked.body), None) or next(rules[asked.format](asked.body), None)


def images_in(body):
    """The stated type and the base64 of each, in the chat format and in Anthropic's."""
    for each in _within(body):
        if each.get("type") == "image":
            yield each["source"]["media_type"], each["source"]["data"]
        elif each.get("type") == "image_url":
            yield tuple(each["image_url"]["url"].removeprefix("data:").split(";base64,"))


def _images(body):
    images = list(images_in(body))
    for kind, data in images:
        if len(data) > 5 * 2**20:
            yield "An image is over 5 MB."
        with contextlib.suppress(OSError), Image.open(io.BytesIO(base64.b64decode(data))) as image:
            if max(image.size) > (2000 if len(images) > 20 else 8000):
                yield "A side of an image has too many pixels."
            if image.get_format_mimetype() != kind:
                yield "An image is not of its stated media type."


def signature(body, count, thinking):
    """Of a thinking block that follows the first `count` messages of an Anthropic request."""
    before = [body.get("tools"), body.get("system"), body["messages"][:count]]
    signed = [thinking, _unmarked(before) if body["model"].startswith(BIND_THINKING) else None]
    return hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()


def _unmarked(value):
    """Moving a cache mark, or removing thinking, is no change to the conversation."""
    if isinstance(value, list):
        return [_unmarked(v) for v in value if not (isinstance(v, dict) and "signature" in v)]
    if isinstance(value, dict):
        return {k: _unmarked(v) for k, v in value.items() if k != "cache_control"}
    return value


def _within(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for each in value if isinstance(value, list) else []:
        yield from _within(each)


def _schema(schema):
    if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
        yield "A tool's schema must be an object, with no oneOf, allOf or anyOf at the top level."
    for each in _within(schema):
        if each.get("type") == "array" and not isinstance(each.get("items"), dict):
            yield "An array schema is missing items."


def _paired(calls, answers):
    if sorted(calls) != sorted(answers) or len(set(calls)) < len(calls):
        yield f"Each tool call needs exactly one result, right after it: {calls}, {answers}."


def _chat(body):
    for tool in body.get("tools", []):
        yield from _schema(tool["function"]["parameters"])
    calls, answers = [], []
    for message in [*body["messages"], {"role": "end", "content": "."}]:
        if message["role"] == "tool":
            answers.append(message["tool_call_id"])
            continue
        yield from _paired(calls, answers)
        calls, answers = [each["id"] for each in message.get("tool_calls", [])], []
        if not (message.get("content") or calls):
            yield "A message must have content or tool calls."
        if any(not 0 < len(each) <= 40 for each in calls):
            yield "The id of a tool call must have 1 to 40 characters."


def _responses(body):
    for tool in body.get("tools", []):
        yield from _schema(tool["parameters"])
    ids = {
        kind: [item["call_id"] for item in body["input"] if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    }
    yield from _paired(*ids.values())
    if body.get("max_output_tokens", 16) < 16:
        yield "max_output_tokens must be at least 16."


def _anthropic(body):
    for tool in body.get("tools", []):
        yield from _schema(tool["input_schema"])
        for name in tool["input_schema"].get("properties", {}):
            if not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name):
                yield f"The property key {name} does not match the pattern."
    if sum("cache_control" in each for each in _within(body)) > MOST_CACHE_MARKS:
        yield "A maximum of 4 blocks with cache_control may be provided."
    if body["messages"][-1]["role"] != "user":
        yield "The conversation must end with a user message."
    calls, every = [], []
    for count, message in enumerate(body["messages"]):
        blocks = message["content"]
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            yield "Text content blocks must contain non-whitespace text."
        yield from _paired(calls, [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"])
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        every += calls
        for block in (each for each in blocks if each["type"] == "thinking"):
            if block["signature"] != signature(body, count, block["thinking"]):
                yield "Invalid signature: the thinking block, or what came before it, was modified."
    if len(set(every)) < len(every) or not all(map(NAME.fullmatch, every)):
        yield "tool_use ids must be unique, and match the pattern."


def _gemini(body):
    for function in (
        each for tool in body.get("tools", []) for each in tool["functionDeclarations"]
    ):
        schema = function.get("parametersJsonSchema") or function.get("parameters_json_schema")
        yield from _schema(schema)
    calls = []
    for message in body["contents"]:
        parts = message["parts"]
        if not parts or any(part == {"text": ""} for part in parts):
            yield "contents.parts must not be empty."
        answers = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
        if sorted(calls) != sorted(answers):
            yield "The number of function responses must equal the number of function calls."
        called = [part for part in parts if "functionCall" in part]
        calls = [part["functionCall"]["name"] for part in called]
        if called and not called[0].get("thoughtSignature"):
            yield "A function call is missing a thought_signature."
