"""A worker that is a model with tools. Its journal is its transcript, so it can resume."""

from chordal_cluster import secrets
from chordal_cluster.models import gateway
from chordal_cluster.models.conversation import Conversation
from chordal_cluster.store.journal import begin_conversation
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.journal import Opening, Reply
from chordal_schemas.team.spec import WorkerSpec
from chordal_worker_pool import earlier_attempts, tool_history
from chordal_worker_pool.agent import attachments, crewai_placeholders, prompts
from chordal_worker_pool.agent.approval_rules import ApprovalRule
from chordal_worker_pool.agent.tool_calls import ToolCalls
from chordal_worker_pool.tool_history import ToolCallRecord, ToolHistory
from chordal_worker_pool.tools.toolbox import Toolbox
from chordal_worker_pool.worker import Attempt, AttemptFailed, SubtaskFailed

MOST_STEPS_WITHOUT_NEWS = 5


class Agent:
    def __init__(self, team: Team, spec: WorkerSpec) -> None:
        self._toolbox = Toolbox(team, spec)
        self._approvals = {
            each.use: ApprovalRule(team.folder, each.approval) for each in spec.tools
        }

    async def run(self, attempt: Attempt) -> str:
        own = ToolHistory(attempt.lease.journal).update()
        try:
            return await self._converse(attempt, own)
        finally:
            attempt.lease.tools = tool_history.uses(own.update().calls)

    async def _converse(self, attempt: Attempt, own: ToolHistory) -> str:
        worker, lease, task_files = attempt.worker, attempt.lease, attempt.task_files
        earlier, by_others = await _earlier_effects(attempt, own)
        if own.opened != lease.attempt:
            parts = [prompts.opening(attempt.assignment, earlier, by_others)]
            parts += await prompts.about_files(attempt)
            attached = await attachments.of(task_files) if lease.subtask.files else []
            text = secrets.hide("\n\n".join(parts))
            begin_conversation(
                lease, Opening(attempt=lease.attempt, text=text, attachments=attached)
            )
        system = prompts.system(
            await crewai_placeholders.instructions(attempt), worker.output.schema
        )
        tools = await self._toolbox.open(attempt)
        definitions = [tool.definition for tool in tools.values()]
        conversation = Conversation(system, definitions, lease.journal, await _attached(attempt))
        resolved = worker.team.model(worker.name, worker.node.default_model(lease))
        calls = ToolCalls(attempt, tools, self._approvals, own, conversation, earlier)

        while own.update().reply is None or own.last_step:
            await calls.finish_step()
            _check_progress(attempt, own)
            lease.tools = tool_history.uses(own.calls)
            await gateway.ask(lease, resolved, conversation)
        assert own.reply
        return _result(own.reply, resolved.spec.max_output_tokens)


async def _attached(attempt: Attempt) -> dict[str, bytes]:
    task_files = attempt.task_files
    openings = [entry for entry in attempt.lease.journal if isinstance(entry, Opening)]
    wanted = [each.blob for each in openings[-1].attachments]
    await task_files.blob_cache.fetch(task_files.blobs, wanted)
    return {blob: task_files.blob_cache.read(blob) for blob in wanted}


async def _earlier_effects(
    attempt: Attempt, own: ToolHistory
) -> tuple[list[ToolCallRecord], list[str]]:
    """This worker's side effects in earlier attempts and redos, and a line for each other's."""
    lease = attempt.lease
    calls: list[ToolCallRecord] = []
    others = []
    for job, tried in await earlier_attempts.of(lease):
        if (job.team, tried.shown.worker) == (lease.job.team, attempt.worker.name):
            calls += ToolHistory(await lease.jobs.journal(job, tried.number)).update().calls
        else:
            others.append(tried)
    calls += [each for each in own.calls if each.attempt < lease.attempt]
    lines = await earlier_attempts.tools_run(lease, others)
    return [each for each in calls if each.took_effect], lines


def _check_progress(attempt: Attempt, own: ToolHistory) -> None:
    lease = attempt.lease
    if own.steps[lease.attempt] >= lease.limits.steps:
        raise SubtaskFailed(
            f"It did not finish within the `steps` limit of {lease.limits.steps} model calls. "
            "Give it less to do, or resume the job with a higher limit.",
            resumable=True,
        )
    if tool_history.steps_without_news(own.of_attempt(lease.attempt)) >= MOST_STEPS_WITHOUT_NEWS:
        raise SubtaskFailed(
            f"It was stopped: for {MOST_STEPS_WITHOUT_NEWS} steps it repeated the same tool calls "
            "and got the same results."
        )


def _result(reply: Reply, most_tokens: int) -> str:
    if reply.cut_off:
        raise AttemptFailed(
            f"The reply was cut off at {most_tokens:,} tokens, the model's `max_output_tokens`."
        )
    if not reply.text.strip():
        raise AttemptFailed("The reply was empty. It should hold the result.")
    return reply.text
