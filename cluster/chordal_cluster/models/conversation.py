"""Turns a journal into a model's prompt, and a model's response into a journal entry."""

import copy
import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from chordal_cluster import secrets
from chordal_cluster.models import loose_json, written_calls
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Entry, Note, Opening, Reply, Result, Trim
from chordal_schemas.text import as_text

# No token is shorter than a byte. These allow for what providers add around the text.
TOKENS_PER_REQUEST = 128
TOKENS_PER_ENTRY = 32
TOKENS_FOR_TOOL_USE = 640
BYTES_PER_TOKEN = 3
"""For an estimate. English prose has about four."""
WORTH_CLEARING = 300
PAGE = 6000
RESULT_TOOL = ToolDefinition(
    name="result",
    description="Read text that was cut from this conversation. The note in its place has the id.",
    parameters_json_schema={
        "type": "object",
        "properties": {"id": {"type": "integer"}, "offset": {"type": "integer"}},
        "required": ["id"],
    },
)
SEE_FIRST = "This call was handled with the first call of your reply. See the answer to that one."


class Conversation:
    """The entries of a journal since its last opening. It follows the journal as that grows."""

    def __init__(
        self,
        system: str,
        tools: list[ToolDefinition],
        journal: Sequence[Entry],
        attached: Mapping[str, bytes] | None = None,
    ) -> None:
        """`attached` holds the contents of the opening's attachments, by blob."""
        self._attached = attached or {}
        self.system = system
        self._tools = tools
        self.learnt_windows: dict[str, int] = {}
        """By model, from its refusals."""
        self._journal = journal
        self._start = max(i for i, entry in enumerate(journal) if isinstance(entry, Opening))
        self._responses: dict[int, ai.ModelResponse] = {}

    def _entries(self) -> list[tuple[int, Entry]]:
        return list(enumerate(self._journal[self._start :], self._start))

    @property
    def _kept(self) -> dict[int, int]:
        trims = (entry for entry in self._journal[self._start :] if isinstance(entry, Trim))
        return {position: size for trim in trims for position, size in trim.kept.items()}

    @property
    def can_page(self) -> bool:
        """A team's own tool of that name goes first."""
        return bool(self._kept) and all(tool.name != RESULT_TOOL.name for tool in self._tools)

    @property
    def tools(self) -> list[ToolDefinition]:
        return [*self._tools, RESULT_TOOL] if self.can_page else self._tools

    def page(self, arguments: Mapping[str, Any]) -> str:
        """The answer to a call of `result`."""
        try:
            position, offset = int(arguments["id"]), max(int(arguments.get("offset") or 0), 0)
        except (KeyError, TypeError, ValueError):
            raise InputError("`result` needs an `id`, and an `offset` that is a number.") from None
        if position not in self._kept:
            raise InputError(f"Nothing with the id {position} was cut from this conversation.")
        text = _whole_text(self._journal[position])
        more = f"\n[Go on with offset {offset + PAGE}.]" if len(text) > offset + PAGE else ""
        return text[offset : offset + PAGE] + more or f"It has only {len(text):,} characters."

    def sizes(self) -> tuple[dict[int, int], dict[int, int]]:
        """What could be trimmed, by position: the old steps, then the opening and the last step."""
        entries, kept = self._entries(), self._kept
        last = max((n for n, entry in entries if isinstance(entry, Reply)), default=self._start)
        sizes = {n: min(len(_whole_text(e)), kept.get(n, sys.maxsize)) for n, e in entries}
        old = {
            n: size for n, size in sizes.items() if self._start < n < last and size > WORTH_CLEARING
        }
        return old, {n: size for n, size in sizes.items() if n == self._start or n >= last}

    def messages(self) -> list[ai.ModelMessage]:
        messages: list[ai.ModelMessage] = []
        kept = self._kept
        calls: list[ai.ToolCallPart] = []
        parts: dict[int, ai.ModelRequestPart] = {}

        def end_request() -> None:
            messages.append(ai.ModelRequest([parts[order] for order in sorted(parts)]))
            parts.clear()

        def answer(number: int, text: str) -> None:
            call = calls[number]
            parts[number] = ai.ToolReturnPart(call.tool_name, text, call.tool_call_id)

        for position, entry in self._entries():
            if isinstance(entry, Opening):
                parts |= {
                    -2: ai.SystemPromptPart(self.system),
                    -1: self._prompt(entry, _cut(entry.text, position, kept)),
                }
            elif isinstance(entry, Reply):
                end_request()
                response = _with_arguments_cut(self._response(position, entry), position, kept)
                calls = response.tool_calls
                messages += [response] if entry.text or calls else []
            elif isinstance(entry, Result):
                answer(entry.call, _cut(entry.text, position, kept))
            elif isinstance(entry, Note) and calls and not parts:
                for number in range(len(calls)):
                    answer(number, SEE_FIRST if number else _cut(entry.text, position, kept))
            elif isinstance(entry, Note):
                parts[len(parts)] = ai.UserPromptPart(_cut(entry.text, position, kept))
        end_request()
        return messages

    def _prompt(self, opening: Opening, text: str) -> ai.UserPromptPart:
        content: list[ai.UserContent] = [text]
        for each in opening.attachments:
            content.append(f"Attached, {each.path}:")
            content.append(ai.BinaryContent(self._attached[each.blob], media_type=each.media_type))
        return ai.UserPromptPart(content if opening.attachments else text)

    def _response(self, position: int, reply: Reply) -> ai.ModelResponse:
        if position not in self._responses:
            [response] = ai.ModelMessagesTypeAdapter.validate_json(json.dumps([reply.message]))
            assert isinstance(response, ai.ModelResponse)
            self._responses[position] = response
        return self._responses[position]

    def most_input_tokens(self, model: str) -> int:
        """An upper bound: the size that `model` last reported, plus the bytes added since."""
        return sum(self._size(model))

    def likely_tokens(self, model: str) -> int:
        reported, added, attached = self._size(model)
        return reported + added // BYTES_PER_TOKEN + attached // 8

    def _size(self, model: str) -> tuple[int, int, int]:
        """Tokens last reported, bytes since then, and the most that attachments may add."""
        tools = [(tool.name, tool.description, tool.parameters_json_schema) for tool in self.tools]
        reported, attached, added = 0, 0, TOKENS_PER_REQUEST + len(self.system.encode())
        added += TOKENS_FOR_TOOL_USE + len(json.dumps(tools)) if tools else 0
        entries, kept = self._entries(), self._kept
        last_trim = max((n for n, entry in entries if isinstance(entry, Trim)), default=-1)
        for position, entry in entries:
            if isinstance(entry, Reply):
                if entry.model == model and entry.tokens and position > last_trim:
                    reported, attached, added = entry.tokens, 0, TOKENS_PER_REQUEST
                elif position in kept:
                    response = _with_arguments_cut(self._response(position, entry), position, kept)
                    added += len(str(response.parts).encode())
                else:
                    added += len(json.dumps(entry.message["parts"]))
                added += len(entry.calls) * (TOKENS_PER_ENTRY + len(SEE_FIRST))
            elif isinstance(entry, Opening | Result | Note):
                added += TOKENS_PER_ENTRY + len(_cut(entry.text, position, kept).encode())
            if isinstance(entry, Opening):
                # OpenAI bills this one model's images as 33 times the tokens, at the same price.
                scale = 5 if "gpt-4o-mini" in model else 1
                attached += scale * sum(each.most_tokens for each in entry.attachments)
        return reported, added, attached

    def entry_for(
        self, response: ai.ModelResponse, model: str, attempt: int, counted: bool
    ) -> Reply:
        """`counted` says that the response's usage is the server's own count."""
        written_calls.repair(response, self.tools)
        _mend(response)
        [message] = ai.ModelMessagesTypeAdapter.dump_python(
            [response], mode="json", exclude_none=True, exclude={0: {"usage"}}
        )
        message = secrets.hide_in(message, self.system)
        tokens = response.usage.total_tokens if counted and response.usage.input_tokens else 0
        return Reply(attempt=attempt, model=model, message=message, tokens=tokens)


def _whole_text(entry: Entry) -> str:
    if isinstance(entry, Reply):
        return json.dumps([call.arguments for call in entry.calls], ensure_ascii=False)
    return entry.text if isinstance(entry, Opening | Result | Note) else ""


def _cut(text: str, position: int, kept: Mapping[int, int]) -> str:
    """Keeps both ends, with a note between them."""
    if position not in kept or len(text) <= max(kept[position], WORTH_CLEARING):
        return text
    end = kept[position] // 2
    note = f"[{len(text) - 2 * end:,} characters left out: result(id={position}, offset={end})]"
    return f"{text[:end]}\n{note}\n{text[-end:]}" if end else note


def _with_arguments_cut(
    response: ai.ModelResponse, position: int, kept: Mapping[int, int]
) -> ai.ModelResponse:
    def shorter(value: Any) -> Any:
        text = as_text(value)
        return value if (cut := _cut(text, position, kept)) is text else cut

    if position not in kept:
        return response
    parts: list[Any] = [*map(copy.copy, response.parts)]
    for part in parts:
        if isinstance(part, ai.ToolCallPart) and isinstance(part.args, dict):
            part.args = {name: shorter(value) for name, value in part.args.items()}
    return dataclasses.replace(response, parts=parts)


def as_traced(messages: list[ai.ModelMessage]) -> object:
    """In the form of OpenTelemetry's GenAI conventions."""
    from pydantic_ai.models.instrumented import InstrumentationSettings

    return InstrumentationSettings(include_binary_content=False).messages_to_otel_messages(messages)


def _mend(response: ai.ModelResponse) -> None:
    """Give each call an id of its own, and a dict of arguments only if they are whole."""
    taken: set[str] = set()
    for part in response.parts:
        if isinstance(part, ai.TextPart | ai.ThinkingPart):
            part.content = size_limits.valid_text(part.content)
        elif isinstance(part, ai.ToolCallPart):
            part.tool_call_id = part.tool_call_id or "call"
            while part.tool_call_id in taken:
                part.tool_call_id += "_"
            taken.add(part.tool_call_id)
            # Some providers close the brackets of a call that ran out of tokens.
            cut_off = response.finish_reason == "length" and part is response.parts[-1]
            part.args = _arguments(part.args, cut_off)


def _arguments(raw: Any, cut_off: bool) -> dict[str, Any] | str:
    arguments = loose_json.unwrap(raw or {})
    if isinstance(arguments, dict) and not cut_off:
        try:
            return dict(size_limits.plain(arguments, "The call", size_limits.OUTPUT_BYTES))
        except InputError:
            return "[too large or too deeply nested]"
    return size_limits.valid_text(raw if isinstance(raw, str) else json.dumps(raw))
