"""The kinds of worker. Each module here holds one, and is found by its name.

The CLI imports a team's kinds to check its file, so import what is slow only in `runner`.
"""

import abc
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from chordal_cluster.team.loaded_team import Team
from chordal_schemas.team.spec import WorkerSpec

if TYPE_CHECKING:
    from chordal_worker_pool.worker import Attempt

Runner = Callable[["Attempt"], Awaitable[Any]]
"""Makes one attempt, and returns its output before that is checked."""


class Kind(WorkerSpec, abc.ABC):
    @abc.abstractmethod
    def runner(self, team: Team, name: str) -> Runner:
        """Called once, as a process that serves the worker `name` starts."""
