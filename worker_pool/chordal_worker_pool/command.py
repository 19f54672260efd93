"""A worker that is a program in any language: JSON on stdin, its output on stdout."""

import json
import math
from typing import Any

from chordal_cluster.models.replies import declared_types, exact_numbers
from chordal_cluster.programs import runner
from chordal_schemas import size_limits
from chordal_worker_pool.worker import Attempt, AttemptFailed


class Command:
    def __init__(self, command: list[str]) -> None:
        self._command = command

    async def run(self, attempt: Attempt) -> Any:
        worker = attempt.worker
        given = attempt.assignment.model_dump_json().encode() + b"\n"
        ended = await runner.run(worker.node, self._command, worker.team.folder, given)
        if ended.status:
            raise AttemptFailed(ended.failure(self._command[0]))
        size_limits.check_json(ended.stdout, "The output")
        try:
            data = json.loads(ended.stdout, parse_constant=_finite, parse_float=_finite)
        except RecursionError:
            raise AttemptFailed("The output is nested too deeply.") from None
        except ValueError:
            return ended.stdout.removesuffix("\n").removesuffix("\r")
        return declared_types.with_exact_numbers(data, worker.output.schema or {})


def _finite(written: str) -> float:
    """NaN is text, and so is a short hash such as 12e345."""
    if not math.isfinite(number := exact_numbers.parse_float(written)):
        raise ValueError(written)
    return number
