"""A worker that is a model with tools. Its journal is its transcript, so it can resume."""

import contextlib
import itertools
from collections.abc import Mapping
from dataclasses import replace

from pydantic_ai.tools import ToolDefinition

from chordal_cluster import secrets
from chordal_cluster.models.context import output_cap
from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.gateway import gateway
from chordal_cluster.models.replies import reply_repair
from chordal_cluster.store import threads, tool_history
from chordal_cluster.store.tool_history import ToolHistory
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import KnownFailure
from chordal_schemas.journal import Note, Opening, Reply, Result
from chordal_schemas.team.spec import WorkerSpec
from chordal_worker_pool import earlier_attempts
from chordal_worker_pool.failures import AttemptFailed, SubtaskFailed
from chordal_worker_pool.kinds.agent import (
    attachments,
    crewai_placeholders,
    earlier_effects,
    prompts,
    step_limit,
)
from chordal_worker_pool.kinds.agent.approval_rules import ApprovalRule
from chordal_worker_pool.kinds.agent.tool_calls import ToolCalls
from chordal_worker_pool.tools.python import Tool
from chordal_worker_pool.tools.toolbox import Toolbox
from chordal_worker_pool.worker import Attempt

MOST_STEPS_WITHOUT_NEWS = 5
MOST_EMPTY_REPLIES = 3


class AgentLoop:
    def __init__(self, team: Team, spec: WorkerSpec) -> None:
        self._toolbox = Toolbox(team, spec)
        self._has_timeout = "timeout" in spec.model_fields_set
        self._approvals = {
            each.use: ApprovalRule(team.folder, each.approval) for each in spec.tools
        }

    async def run(self, attempt: Attempt) -> str:
        own = ToolHistory(attempt.journal).update()
        try:
            return await self._converse(attempt, own)
        finally:
            attempt.lease.tools = tool_history.uses(own.update().calls)

    async def _converse(self, attempt: Attempt, own: ToolHistory) -> str:
        worker, lease, subtask_files = attempt.worker, attempt.lease, attempt.subtask_files
        version = self._toolbox.version(attempt)
        tools, tries = await self._toolbox.open(attempt), await earlier_attempts.of(attempt)
        if own.opened != attempt.journal.attempt:
            parts = prompts.opening(attempt.assignment)
            parts += await earlier_effects.told(attempt, tools, tries)
            parts += await earlier_attempts.told(attempt, tries)
            text, material = prompts.joined([*parts, *await prompts.about_files(attempt)])
            attached = await attachments.of(subtask_files) if attempt.work.subtask.files else []
            attempt.journal.begin(
                Opening(
                    attempt=attempt.journal.attempt,
                    text=text,
                    attachments=attached,
                    material=material,
                ),
            )
        system = prompts.system(
            await crewai_placeholders.instructions(attempt), worker.output.schema
        )
        resolved = worker.team.model(
            worker.name,
            worker.node.default_model(attempt.settings),
            attempt.settings.model_override,
        )
        conversation = Conversation(
            system,
            _definitions(tools),
            attempt.journal,
            reply_schema=worker.output.schema,
            own_model=resolved,
        )
        conversation.preface = await threads.account(attempt) if worker.spec.sees_goal else ""
        lines = earlier_effects.other_lines(attempt, tries)
        calls = ToolCalls(attempt, tools, self._approvals, own, conversation, lines)

        while not await _take_result(attempt, own.update().reply, conversation):
            await calls.finish_step()
            if own.reply and _unfinished(own.reply):
                await _ask_to_finish(attempt, conversation.replies)
            await step_limit.before_call(attempt, own.steps[attempt.journal.attempt], own.reply)
            _check_progress(attempt, own)
            lease.tools = tool_history.uses(own.calls)
            if version != (version := self._toolbox.version(attempt)):
                # A server that has just died is started again by the next call of its tools.
                with contextlib.suppress(KnownFailure):
                    calls.tools = await self._toolbox.open(attempt)
                    conversation.offer(_definitions(calls.tools))
            await attachments.load(subtask_files, conversation)
            # A healthy reply can take longer than the default. The model's `timeout` bounds it.
            with contextlib.nullcontext() if self._has_timeout else lease.stopwatch.stopped():
                await gateway.ask(attempt.journal, resolved, conversation)
        assert own.reply
        return own.reply.text


async def _take_result(attempt: Attempt, reply: Reply | None, conversation: Conversation) -> bool:
    """Whether the reply is the result. One that may be meant as a call is sent back, once."""
    if reply is None or reply.calls or _unfinished(reply):
        return False
    if step_limit.is_handover(reply) and step_limit.was_warned(attempt):
        return False
    if _answers_doubt(attempt, reply) or not reply_repair.may_be_call(
        reply.text, conversation.tools, conversation.reply_schema
    ):
        return True
    if attempt.journal[-1] is reply:
        await attempt.journal.note("refusal", prompts.MAY_BE_CALL)
    return False


def _answers_doubt(attempt: Attempt, reply: Reply) -> bool:
    earlier = itertools.dropwhile(lambda each: each is not reply, reversed(attempt.journal))
    since_call = itertools.takewhile(lambda each: not isinstance(each, Result | Opening), earlier)
    return any(isinstance(each, Note) and each.text == prompts.MAY_BE_CALL for each in since_call)


def _unfinished(reply: Reply | None) -> bool:
    return bool(reply and not reply.calls and (reply.cut_off or reply.is_empty))


async def _ask_to_finish(attempt: Attempt, replies: list[Reply]) -> None:
    last = replies[-1]
    if last.cut_off or last.only_thought:
        _check_cap(replies)
    elif sum(each.is_empty for each in replies[-MOST_EMPTY_REPLIES:]) == MOST_EMPTY_REPLIES:
        raise AttemptFailed(
            f"The reply was empty {MOST_EMPTY_REPLIES} times in a row. It should hold the result."
        )
    if attempt.journal[-1] is last:
        text = prompts.ONLY_THOUGHT if last.only_thought else prompts.EMPTY
        text = prompts.CUT_OFF if last.cut_off else text
        await attempt.journal.note("refusal", text)


def _check_cap(replies: list[Reply]) -> None:
    """The gateway raises the cap if it can. Two replies that it may have ended are enough."""
    last, cap = replies[-1], replies[-1].max_output_tokens or output_cap.BASE
    ended = [e for e in replies[-2:-1] if not e.calls and (e.cut_off or e.only_thought)]
    if any((each.max_output_tokens or 0) >= cap for each in ended):
        if not last.cut_off:
            raise AttemptFailed("Twice, the reply held only thinking. It should hold the result.")
        raise SubtaskFailed(
            f"The reply was cut off twice at {cap:,} tokens, the model's `max_output_tokens`. "
            "Raise that and the budget, or give it less to write."
        )


def _check_progress(attempt: Attempt, own: ToolHistory) -> None:
    if (
        tool_history.steps_without_news(own.of_attempt(attempt.journal.attempt))
        >= MOST_STEPS_WITHOUT_NEWS
    ):
        raise SubtaskFailed(
            f"It was stopped: for {MOST_STEPS_WITHOUT_NEWS} steps it repeated the same tool calls "
            "and got the same results."
        )


def _definitions(tools: Mapping[str, Tool]) -> list[ToolDefinition]:
    return [
        replace(each, parameters_json_schema=secrets.hide_in_schema(each.parameters_json_schema))
        for each in (tool.definition for tool in tools.values())
    ]
