"""A worker that is a program in any language: JSON on stdin, its output on stdout."""

import json
import math
from typing import TYPE_CHECKING, Any

from chordal_cluster.models.replies import declared_types, exact_numbers
from chordal_cluster.programs import runner
from chordal_cluster.team.loaded_team import Team
from chordal_schemas import size_limits
from chordal_schemas.team import spec
from chordal_worker_pool.failures import AttemptFailed
from chordal_worker_pool.kinds import Kind, Runner

if TYPE_CHECKING:
    from chordal_worker_pool.worker import Attempt


class Command(Kind):
    kind = "command"
    command: spec.Command

    def runner(self, team: Team, name: str) -> Runner:
        return self._run

    async def _run(self, attempt: "Attempt") -> Any:
        given = attempt.assignment.model_dump_json().encode() + b"\n"
        ended = await runner.run(attempt.node, self.command, attempt.team.folder, given)
        if ended.status:
            raise AttemptFailed(ended.failure(self.command[0]))
        size_limits.check_json(ended.stdout, "The output")
        try:
            data = json.loads(ended.stdout, parse_constant=_finite, parse_float=_finite)
        except RecursionError:
            raise AttemptFailed("The output is nested too deeply.") from None
        except ValueError:
            return ended.stdout.removesuffix("\n").removesuffix("\r")
        return declared_types.with_exact_numbers(data, attempt.worker.output.schema or {})


def _finite(written: str) -> float:
    """NaN is text, and so is a short hash such as 12e345."""
    if not math.isfinite(number := exact_numbers.parse_float(written)):
        raise ValueError(written)
    return number
