"""A worker that is a model with tools. Its journal is its transcript, so it can resume."""

import contextlib
import itertools
from collections.abc import Mapping
from dataclasses import replace

from pydantic_ai.tools import ToolDefinition

from chordal_cluster import secrets
from chordal_cluster.earlier_work import accounts
from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.models.replies.reply_repair import may_be_call
from chordal_cluster.steps.approval_rules import ApprovalRule
from chordal_cluster.steps.loop import Loop
from chordal_cluster.steps.tool_calls import ToolCalls
from chordal_cluster.steps.tools import Tool
from chordal_cluster.store import tool_history
from chordal_cluster.store.journal import Journal
from chordal_cluster.store.tool_history import ToolHistory
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.assignment import Assignment
from chordal_schemas.errors import KnownFailure
from chordal_schemas.journal import Note, Opening, Reply, Result
from chordal_schemas.team.spec import SKILL_TOOL, WorkerSpec
from chordal_worker_pool import earlier_attempts
from chordal_worker_pool.earlier_attempts import Tries
from chordal_worker_pool.failures import AttemptFailed, SubtaskFailed
from chordal_worker_pool.files import attachments, given_files
from chordal_worker_pool.kinds.agent import (
    earlier_effects,
    give_up,
    prompts,
    reduce,
    result_tables,
    step_limit,
)
from chordal_worker_pool.tools import skills
from chordal_worker_pool.tools.toolbox import Toolbox
from chordal_worker_pool.worker import Attempt

MOST_STEPS_WITHOUT_NEWS = 5
MOST_EMPTY_REPLIES = 3


class Agent:
    def __init__(self, team: Team, spec: WorkerSpec) -> None:
        self._toolbox = Toolbox(team, spec)
        self._approvals = {t.use: ApprovalRule(team.folder, t.approval) for t in spec.tools}

    async def run(self, attempt: Attempt) -> str:
        async def converse(assignment: Assignment, part: str, is_last: bool) -> str:
            return await self._converse(replace(attempt, assignment=assignment), part, is_last)

        if attempt.work.subtask.reduce:
            return await reduce.in_parts(attempt.assignment, attempt.journal, converse)
        try:
            return await self._converse(attempt, "", is_last=True)
        except ModelFailure as failure:
            if failure.kind == "too_long" and attempt.work.subtask.item:
                failure.text += " To read a long document a few pages at a time, use $chunks."
            raise

    async def _converse(self, attempt: Attempt, part: str, is_last: bool) -> str:
        """Begins the conversation named `part`, or goes on with it. The last gives the result."""
        journal, subtask = attempt.journal, attempt.work.subtask
        version = self._toolbox.version(attempt)
        tools, tries = await self._toolbox.open(attempt), await earlier_attempts.of(attempt)
        if not (journal.opening and journal.opening.part == part):
            journal.begin(await _opening(attempt, tools, tries, part))
        history = ToolHistory(journal)
        attempt.lease.tools = lambda: tool_history.uses(history.update().calls)
        schema = attempt.output.schema if is_last else None
        system = prompts.system(await prompts.instructions(attempt), schema)
        offered, model = _definitions(tools), attempt.model
        conversation = Conversation(system, offered, journal, reply_schema=schema, own_model=model)
        # A row of a table must not stand for an item of which only a part was read.
        conversation.is_whole = subtask.reduce or bool(subtask.item and not tools)
        if schema:
            # A small model with only one tool calls it: one gave up on most of 100 good receipts.
            conversation.drop_optional_tools()
        if attempt.worker.spec.sees_goal:
            conversation.preface = await accounts.of_thread(attempt)
        page, lines = conversation.page, earlier_effects.other_lines(attempt, tries)
        calls = ToolCalls(attempt, tools, history, page, self._approvals, lines)
        return await AgentLoop(attempt, calls, conversation, self._toolbox, version).run()


async def _opening(attempt: Attempt, tools: Mapping[str, Tool], tries: Tries, part: str) -> Opening:
    assignment, tables = attempt.assignment, list[prompts.Material]()
    if "SQL" in tools and tools["SQL"].is_built_in and not part:
        assignment, tables = await result_tables.in_place_of_results(attempt)
    parts = [*prompts.opening(assignment), *tables]
    parts += await earlier_effects.told(attempt, tools, tries)
    parts += await earlier_attempts.told(attempt, tries)
    given = await given_files.of(attempt.files) if attempt.work.subtask.files else []
    parts += await prompts.about_files(attempt, given)
    if SKILL_TOOL in tools and tools[SKILL_TOOL].is_built_in:
        parts.append(await skills.told(attempt))
    shown = await attachments.of(attempt.lease, given, can_read="Read" in tools)
    return prompts.as_opening(parts, attempt.journal.attempt, attachments=shown, part=part)


class AgentLoop(Loop[str]):
    def __init__(
        self,
        attempt: Attempt,
        calls: ToolCalls,
        conversation: Conversation,
        toolbox: Toolbox,
        version: int,
    ) -> None:
        super().__init__(calls, conversation)
        self._attempt, self._toolbox, self._version = attempt, toolbox, version

    async def conclude(self) -> str | None:
        """A reply that may be meant as a call is sent back, once."""
        reply = self.calls.history.update().reply
        if reply and (reason := give_up.reason_in(reply, give_up.NAME not in self.calls.tools)):
            raise SubtaskFailed(reason)
        if reply is None or reply.calls or _unfinished(reply):
            return None
        if step_limit.is_handover(reply) and step_limit.was_warned(self.journal):
            return None
        tools = self.conversation.tools if self.conversation.has_tools else []
        schema = self.conversation.reply_schema
        if _answers_doubt(self.journal, reply) or not may_be_call(reply.text, tools, schema):
            return reply.text
        if self.journal[-1] is reply:
            await self.journal.note("refusal", prompts.MAY_BE_CALL)
        return None

    async def before_call(self) -> None:
        attempt, history, number = self._attempt, self.calls.history, self.journal.attempt
        if _unfinished(history.reply):
            await _ask_to_finish(self.journal, self.conversation.replies)
        await step_limit.before_call(attempt, history.steps[number], history.reply)
        if tool_history.steps_without_news(history.of_attempt(number)) >= MOST_STEPS_WITHOUT_NEWS:
            raise SubtaskFailed(
                f"It was stopped: for {MOST_STEPS_WITHOUT_NEWS} steps it repeated the same tool "
                "calls and got the same results."
            )
        if self._version != (version := self._toolbox.version(attempt)):
            self._version = version
            # A server that has just died is started again by the next call of its tools.
            with contextlib.suppress(KnownFailure):
                self.calls.tools = await self._toolbox.open(attempt)
                self.conversation.offer(_definitions(self.calls.tools))
        await attachments.load(attempt.files, self.conversation)

    async def ask(self) -> None:
        # A healthy reply can take longer than the default. The model's `timeout` bounds it.
        is_timed = "timeout" in self._attempt.worker.spec.model_fields_set
        with contextlib.nullcontext() if is_timed else self.journal.lease.stopwatch.stopped():
            await super().ask()


def _answers_doubt(journal: Journal, reply: Reply) -> bool:
    earlier = itertools.dropwhile(lambda each: each is not reply, reversed(journal))
    since_call = itertools.takewhile(lambda each: not isinstance(each, Result | Opening), earlier)
    return any(isinstance(each, Note) and each.text == prompts.MAY_BE_CALL for each in since_call)


def _unfinished(reply: Reply | None) -> bool:
    return bool(reply and not reply.calls and (reply.cut_off or reply.is_empty))


async def _ask_to_finish(journal: Journal, replies: list[Reply]) -> None:
    last = replies[-1]
    if last.cut_off or last.only_thought:
        _check_cap(replies)
    elif sum(each.is_empty for each in replies[-MOST_EMPTY_REPLIES:]) == MOST_EMPTY_REPLIES:
        raise AttemptFailed(
            f"The reply was empty {MOST_EMPTY_REPLIES} times in a row. It should hold the result."
        )
    if journal[-1] is last:
        text = prompts.ONLY_THOUGHT if last.only_thought else prompts.EMPTY
        await journal.note("refusal", prompts.CUT_OFF if last.cut_off else text)


def _check_cap(replies: list[Reply]) -> None:
    """The gateway raises the cap if it can. Two replies that it may have ended are enough."""
    last, cap = replies[-1], replies[-1].max_output_tokens
    ended = [e for e in replies[-2:-1] if not e.calls and (e.cut_off or e.only_thought)]
    if any(each.max_output_tokens >= cap for each in ended):
        if not last.cut_off:
            raise AttemptFailed("Twice, the reply held only thinking. It should hold the result.")
        raise SubtaskFailed(
            f"The reply was cut off twice at {cap:,} tokens, the model's `max_output_tokens`. "
            "Raise that and the budget, or give it less to write."
        )


def _definitions(tools: Mapping[str, Tool]) -> list[ToolDefinition]:
    own = [
        replace(each, parameters_json_schema=secrets.hide_in_schema(each.parameters_json_schema))
        for each in (tool.definition for tool in tools.values())
    ]
    return own if give_up.NAME in tools else [*own, give_up.tool(has_others=bool(own))]
