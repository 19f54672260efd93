"""What a past job's tools and effects returned, for a case that replays them."""

from typing import Any

from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import StoredEffect, StoredJob
from chordal_cluster.store.tool_history import ToolCallRecord, ToolHistory
from chordal_schemas.submission import PastCall
from chordal_schemas.team.spec import BUILT_IN_TOOLS, SKILL_TOOL


async def of(jobs: Jobs, root: StoredJob) -> list[dict[str, Any]]:
    """Those of its sub-teams too. Built-in tools are left out, since they always run."""
    found: list[PastCall] = []
    tree = [root]
    for job in tree:
        for subtask in job.subtasks:
            tree += [await jobs.load(subtask.child, outputs=False)] if subtask.child else []
            if subtask.shown.tools:
                calls = ToolHistory(await jobs.journal(job.ref, subtask.number)).update().calls
                found += filter(None, map(_of_call, calls))
    found += filter(None, map(_of_run, await jobs.effects(root.ref, results=True)))
    return [each.model_dump(exclude_defaults=True) for each in found]


def _of_call(call: ToolCallRecord) -> PastCall | None:
    tool, result = call.call.tool, call.result
    if (
        result is None
        or result.outcome == "not_run"
        or tool in (*BUILT_IN_TOOLS, SKILL_TOOL, "result")
    ):
        return None
    arguments = call.call.arguments or {}
    if result.outcome == "failed":
        return PastCall(tool=tool, arguments=arguments, error=result.said, unknown=result.unsure)
    return PastCall(tool=tool, arguments=arguments, result=result.said)


def _of_run(effect: StoredEffect) -> PastCall | None:
    shown, result = effect.shown, effect.result
    if shown.tool or shown.state != "done":
        return None
    output = result.get("output", result.get("text"))
    return PastCall(worker=shown.worker, arguments=shown.arguments or {}, result=output)
