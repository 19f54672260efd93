"""The tools that Chordal ships. Each is an async function of the attempt and its arguments.

It returns text for the model, and raises `InputError` or `CodeFailed` to tell it of a failure.
"""

import importlib

from chordal_cluster.team import Team
from chordal_schemas.team import BUILT_IN_TOOLS, ToolSpec
from chordal_worker_pool.tools import TypedTool
from chordal_worker_pool.worker import Attempt


class BuiltInTool(TypedTool):
    hidden = ("attempt",)

    def __init__(self, team: Team, spec: ToolSpec) -> None:
        module, _, name = BUILT_IN_TOOLS[spec.use].partition(":")
        function = getattr(importlib.import_module(f"{__name__}.{module}"), name)
        super().__init__(team.folder, spec, function)
        # What a command does over the network cannot be taken back with its files.
        sandbox = team.spec.sandbox
        self.repeatable |= spec.use != "Bash" or (sandbox.enabled and not sandbox.network)

    async def run(self, attempt: Attempt, arguments: dict[str, object], key: str) -> str:
        return str(await self._function(attempt, **arguments))
