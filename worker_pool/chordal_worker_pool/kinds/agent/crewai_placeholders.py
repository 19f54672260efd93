"""Fills the {placeholders} of an agent that came from CrewAI."""

import json
from typing import Any

from chordal_cluster.team.imports.agents import PLACEHOLDER
from chordal_schemas.text import as_text, listed
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.worker import Attempt


async def instructions(attempt: Attempt) -> str:
    worker, lease = attempt.worker, attempt.lease
    text = worker.spec.instructions.strip() or worker.spec.description
    agent = attempt.team.imports.agents.get(worker.name)
    names = dict.fromkeys(PLACEHOLDER.findall(text)) if agent and agent.templated else {}
    if not names:
        return text
    job = await attempt.jobs.load(lease.job, subtasks=False)
    values = _fields(attempt.assignment.input) | _fields(job.submission.input)
    if missing := [name for name in names if name not in values]:
        example = json.dumps(dict.fromkeys(missing, "..."))
        raise SubtaskFailed(
            f'Worker "{worker.name}" needs {listed(missing)} from the job\'s input. '
            f"Give the job an input such as: {example}",
            fatal=True,
        )
    return PLACEHOLDER.sub(lambda found: as_text(values[found[1]]), text)


def _fields(given: Any) -> dict[str, Any]:
    return given if isinstance(given, dict) else {}
