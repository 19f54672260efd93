"""Fills the {placeholders} of an agent that came from CrewAI."""

from chordal_worker_pool.worker import Attempt


async def instructions(attempt: Attempt) -> str:
    spec = attempt.worker.spec
    return spec.instructions.strip() or spec.description
