"""A worker that is a Python function of one `Assignment`."""

import inspect
from pathlib import Path
from typing import Any

from chordal_cluster import calls, team_code
from chordal_schemas.errors import InputError
from chordal_worker_pool import isolation
from chordal_worker_pool.worker import Attempt


class Function:
    def __init__(self, folder: Path, reference: str) -> None:
        self._reference = reference
        self._function = team_code.load(folder, reference)
        try:
            inspect.signature(self._function).bind(None)
        except TypeError:
            text = f"{reference} should be a function that takes one chordal.Assignment."
            raise InputError(text) from None

    async def run(self, attempt: Attempt) -> Any:
        if attempt.worker.spec.process or attempt.lease.isolate:
            given = {"assignment": attempt.assignment.model_dump(mode="json")}
            return await isolation.call(attempt, self._reference, given)
        return await calls.call(attempt.worker.team.folder, self._function, attempt.assignment)
