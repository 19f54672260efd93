"""Turns a journal into a model's prompt, and a model's response into a journal entry."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from chordal_cluster import secrets
from chordal_cluster.models import loose_json
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Entry, Note, Opening, Reply, Result
from chordal_schemas.text import excerpt

# No token is shorter than a byte. These allow for what providers add around the text.
TOKENS_PER_REQUEST = 128
TOKENS_PER_ENTRY = 32
TOKENS_FOR_TOOL_USE = 640
TRIMMED_SIZE = 400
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
        self.tools = tools
        self._journal = journal
        self._start = max(i for i, entry in enumerate(journal) if isinstance(entry, Opening))
        self._responses: dict[int, ai.ModelResponse] = {}
        self._caps: dict[int, int] = {}

    def _entries(self) -> list[tuple[int, Entry]]:
        return list(enumerate(self._journal[self._start :], self._start))

    def _text(self, position: int, entry: Result | Note) -> str:
        return excerpt(entry.text, self._caps[position]) if position in self._caps else entry.text

    def trim(self) -> bool:
        """Cut the older half of the tool results to excerpts. False if there is nothing to cut."""
        sizes = {
            position: self._caps.get(position, len(entry.text))
            for position, entry in self._entries()
            if isinstance(entry, Result | Note)
        }
        long = {position: size for position, size in sizes.items() if size > TRIMMED_SIZE}
        left = sum(long.values()) / 2
        for position, size in long.items():
            if left > 0:
                newest = position == max(long)
                self._caps[position] = max(size // 2 if newest else 0, TRIMMED_SIZE)
                left -= size
        return bool(long)

    def messages(self) -> list[ai.ModelMessage]:
        messages: list[ai.ModelMessage] = []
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
                parts |= {-2: ai.SystemPromptPart(self.system), -1: self._prompt(entry)}
            elif isinstance(entry, Reply):
                end_request()
                response = self._response(position, entry)
                calls = response.tool_calls
                messages += [response] if entry.text or calls else []
            elif isinstance(entry, Result):
                answer(entry.call, self._text(position, entry))
            elif isinstance(entry, Note) and calls and not parts:
                for number in range(len(calls)):
                    answer(number, SEE_FIRST if number else self._text(position, entry))
            elif isinstance(entry, Note):
                parts[len(parts)] = ai.UserPromptPart(self._text(position, entry))
        end_request()
        return messages

    def _prompt(self, opening: Opening) -> ai.UserPromptPart:
        content: list[ai.UserContent] = [opening.text]
        for each in opening.attachments:
            content.append(f"Attached, {each.path}:")
            content.append(ai.BinaryContent(self._attached[each.blob], media_type=each.media_type))
        return ai.UserPromptPart(content if opening.attachments else opening.text)

    def _response(self, position: int, reply: Reply) -> ai.ModelResponse:
        if position not in self._responses:
            [response] = ai.ModelMessagesTypeAdapter.validate_json(json.dumps([reply.message]))
            assert isinstance(response, ai.ModelResponse)
            self._responses[position] = response
        return self._responses[position]

    def most_input_tokens(self, model: str) -> int:
        """An upper bound: the size that `model` last reported, plus the bytes added since."""
        tools = [(tool.name, tool.description, tool.parameters_json_schema) for tool in self.tools]
        most = TOKENS_PER_REQUEST + len(self.system.encode())
        most += TOKENS_FOR_TOOL_USE + len(json.dumps(tools)) if tools else 0
        for position, entry in self._entries():
            if isinstance(entry, Reply):
                most += len(json.dumps(entry.message["parts"]))
                if entry.model == model and entry.tokens and not self._caps:
                    most = entry.tokens + TOKENS_PER_REQUEST
                most += len(entry.calls) * (TOKENS_PER_ENTRY + len(SEE_FIRST))
            elif isinstance(entry, Result | Note):
                most += TOKENS_PER_ENTRY + len(self._text(position, entry).encode())
            elif isinstance(entry, Opening):
                most += TOKENS_PER_ENTRY + len(entry.text.encode())
                # OpenAI bills this one model's images as 33 times the tokens, at the same price.
                scale = 5 if "gpt-4o-mini" in model else 1
                most += scale * sum(each.most_tokens for each in entry.attachments)
        return most

    def entry_for(self, response: ai.ModelResponse, model: str, attempt: int) -> Reply:
        _mend(response)
        [message] = ai.ModelMessagesTypeAdapter.dump_python(
            [response], mode="json", exclude_none=True, exclude={0: {"usage"}}
        )
        message = secrets.hide_in(message, self.system)
        # After a trim, the count is of a shorter prompt than a resumed attempt would send.
        tokens = 0 if self._caps or not response.usage.input_tokens else response.usage.total_tokens
        return Reply(attempt=attempt, model=model, message=message, tokens=tokens)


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
