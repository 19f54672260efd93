"""The tools that Chordal ships. Each is an async function of its arguments, and either the
attempt or its copy of the files.

It returns text, an `Excerpt` or an `Output` for the model, and raises `InputError` or `CodeFailed`
to tell it of a failure.
"""

import contextlib
import importlib
from typing import Any

from chordal_cluster.extraction.reading import Excerpt
from chordal_cluster.secrets import known_secrets
from chordal_cluster.steps.tools import Output, Saved
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace.tools import paths
from chordal_schemas.team.spec import BUILT_IN_TOOLS, SKILL_TOOL, WORKSPACE_TOOLS, ToolSpec
from chordal_worker_pool.files import attachments
from chordal_worker_pool.tools.python import TypedTool
from chordal_worker_pool.worker import Attempt

# Claude Code's Grep has arguments whose names Python's cannot have.
FLAGS = {"ignore_case": "-i", "numbered": "-n", "after": "-A", "before": "-B", "around": "-C"}
FUNCTIONS = BUILT_IN_TOOLS | {SKILL_TOOL: ".skills:load"}
WRITING_TOOLS = ("Write", "Edit", "Bash")


class BuiltInTool(TypedTool):
    hidden = ("attempt", "copy")
    is_built_in = True

    def __init__(self, team: Team, spec: ToolSpec) -> None:
        module, _, name = FUNCTIONS[spec.use].partition(":")
        package = __package__ if module.startswith(".") else None
        function = getattr(importlib.import_module(module, package), name)
        super().__init__(team.folder, spec, function)
        # What a command does over the network cannot be taken back with its files.
        sandbox = team.spec.sandbox
        self.repeatable |= spec.use != "Bash" or (sandbox.enabled and not sandbox.network)
        properties = self.definition.parameters_json_schema["properties"]
        self._flags = {flag: name for name, flag in FLAGS.items() if name in properties}
        for flag, name in self._flags.items():
            properties[flag] = properties.pop(name)

    def checked(self, arguments: dict[str, object]) -> dict[str, object]:
        named = {self._flags.get(name, name): value for name, value in arguments.items()}
        if self.spec.use in ("Read", "Write", "Edit") and "file_path" in named:
            # An approval rule must see one spelling of a path, however the model wrote it.
            named["file_path"] = paths.spelled(str(named["file_path"]))
        return super().checked(named)

    async def why_ask(self, attempt: Attempt, arguments: dict[str, Any]) -> str:
        if self.spec.use != "WebFetch":
            return ""
        from chordal_worker_pool.tools.web import private_data

        return await private_data.why_ask(attempt, arguments["url"])

    def lock(self, attempt: Attempt) -> contextlib.AbstractAsyncContextManager[Any]:
        """Calls on files go one at a time, so that each is journaled with just what it wrote."""
        return attempt.copy.lock if self.spec.use in WORKSPACE_TOOLS else super().lock(attempt)

    async def run(self, attempt: Attempt, arguments: dict[str, object], key: str) -> str | Output:
        first = attempt.copy if "copy" in self._parameters else attempt
        result = await self._function(first, **arguments)
        use, files, name = self.spec.use, attempt.files, str(arguments.get("file_path"))
        as_submitted = name in files.submitted and files.submitted[name] == files.files.get(name)
        if use == "Search" or (use == "Read" and as_submitted):
            known_secrets.spare_document(str(result))
        if isinstance(result, Excerpt):
            return await attachments.with_pictures(attempt.lease, result)
        return result if isinstance(result, Output) else str(result)

    async def save(self, attempt: Attempt) -> Saved:
        if self.spec.use not in WRITING_TOOLS:
            return Saved()
        return await attempt.files.save(with_repository=self.spec.use == "Bash")
