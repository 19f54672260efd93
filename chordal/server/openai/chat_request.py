"""Reads a chat request as a goal and its history, and refuses what a team cannot honour."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from chordal_schemas.errors import InputError
from chordal_schemas.text import clip, counted, excerpt

HISTORY_CHARACTERS = 24_000
SYSTEM_CHARACTERS = 8000
HONOURED: dict[str, tuple[Any, ...]] = {
    "tool_choice": ("none", "auto"),
    "function_call": ("none", "auto"),
    "n": (1,),
    "response_format": ({"type": "text"},),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "modalities": (["text"],),
    "audio": (),
    "web_search_options": (),
}
"""The only values, besides null, that these may have. Any other parameter is passed over.

That includes `tools`, which some apps send with every message. A model need not call any.
"""


def _only_allows_tools(choice: object) -> bool:
    allowed = choice.get("allowed_tools") if isinstance(choice, dict) else None
    return isinstance(allowed, dict) and allowed.get("mode") == "auto"


class Part(BaseModel):
    type: str
    text: str = ""


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | Annotated[list[Part], Field(fail_fast=True)] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: str = Field(description="The team's name.")
    messages: list[ChatMessage] = Field(min_length=1, fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: str | None = None

    def check(self) -> None:
        given = self.model_extra or {}
        for name, values in HONOURED.items():
            if given.get(name) not in (None, *values) and not _only_allows_tools(given[name]):
                raise InputError(f"A team cannot honour `{name}`. Leave it out.")
        for message in self.messages:
            if message.role in ("tool", "function"):
                raise InputError("A team runs its own tools, so it takes no tool messages.")
            for part in message.content if isinstance(message.content, list) else ():
                if part.type not in ("text", "refusal"):
                    raise InputError(f'A team takes only text here, not "{clip(part.type, 40)}".')
        if not self._talk or self._talk[-1].role != "user":
            raise InputError("The last message should be the user's.")

    @property
    def _talk(self) -> list[ChatMessage]:
        return [each for each in self.messages if each.role in ("user", "assistant")]

    @property
    def goal(self) -> str:
        return self._talk[-1].text

    def earlier(self, role: str) -> list[str]:
        """Newest first."""
        return [each.text.strip() for each in reversed(self._talk[:-1]) if each.role == role]

    def back(self, turns: int) -> "ChatRequest":
        """The request as it was that many of the user's messages ago."""
        places = [n for n, each in enumerate(self.messages) if each.role == "user"]
        return self.model_copy(update={"messages": self.messages[: places[-1 - turns] + 1]})

    def said_before(self) -> str:
        said = (each.text for each in self._talk[:-1] if each.role == "user")
        return "\n".join(said)[-HISTORY_CHARACTERS:]

    def history(self) -> str:
        """The app's instructions, then as many of the latest messages as fit."""
        system = [each.text for each in self.messages if each.role in ("system", "developer")]
        earlier, room = self._talk[:-1], HISTORY_CHARACTERS
        shown: list[str] = []
        while earlier and (not shown or len(earlier[-1].text) < room):
            message = earlier.pop()
            speaker = "User" if message.role == "user" else "Answer"
            shown.append(f"{speaker}: {excerpt(message.text, HISTORY_CHARACTERS)}")
            room -= len(shown[-1])
        if earlier:
            shown.append(f"[{counted(len(earlier), 'earlier message')} not shown.]")
        if instructions := "\n".join(system).strip():
            prompt = excerpt(instructions, SYSTEM_CHARACTERS)
            shown.append(f"The chat app's system prompt: {prompt}")
        return "\n\n".join(reversed(shown))
