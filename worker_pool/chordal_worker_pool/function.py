"""A worker that is a Python function of one `Assignment`."""

import functools
import inspect
from pathlib import Path
from typing import Any

from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_worker_pool.worker import Attempt


class Function:
    def __init__(self, folder: Path, reference: str) -> None:
        shape = functools.partial(
            size_limits.plain, what="The output", limit=size_limits.OUTPUT_BYTES
        )
        self._code = TeamFunction(folder, reference, shape)
        try:
            inspect.signature(self._code.function).bind(None)
        except TypeError:
            text = f"{reference} should be a function that takes one chordal.Assignment."
            raise InputError(text) from None

    async def run(self, attempt: Attempt) -> Any:
        worker = attempt.worker
        is_typed = isinstance(worker.spec.output, str)
        code = self._code.shaped_by(worker.output.from_function) if is_typed else self._code
        return await code.call([attempt.assignment], isolate=worker.spec.process)
