"""The one loop of a model and its tools. The journal is its only state, so it can resume."""

import abc
from typing import Generic, TypeVar

from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.gateway import gateway
from chordal_cluster.steps.tool_calls import ToolCalls

T = TypeVar("T")


class Loop(abc.ABC, Generic[T]):
    """An agent's ends with its result, and a supervisor's with a decision."""

    def __init__(self, calls: ToolCalls, conversation: Conversation) -> None:
        self.calls, self.journal, self.conversation = calls, calls.actor.journal, conversation
        self._model = calls.actor.model

    async def run(self) -> T:
        while (outcome := await self.conclude()) is None:
            await self.calls.finish_step()
            if (outcome := await self.before_call()) is not None:
                break
            await self.ask()
        return outcome

    @abc.abstractmethod
    async def conclude(self) -> T | None:
        """What the last reply comes to, if it ends the loop. It may answer that reply instead."""

    @abc.abstractmethod
    async def before_call(self) -> T | None:
        """May end the loop, as at a limit."""

    async def ask(self) -> None:
        await gateway.ask(self.journal, self._model, self.conversation, self.calls.actor.hooks)
