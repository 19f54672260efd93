"""A job's files with its subtasks' changes merged in, and the checks that they must pass."""

import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

from chordal_cluster import secrets
from chordal_cluster.programs.runner import ProgramResult
from chordal_cluster.repository import base, sandbox_repository, series
from chordal_cluster.repository.sandbox_repository import Repository
from chordal_cluster.sandbox import checks
from chordal_cluster.sandbox.sandbox import Sandbox
from chordal_cluster.steps.actor import Actor
from chordal_cluster.store.rounds import note_dropped
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.workspace import merging, tree, working_copy
from chordal_cluster.workspace.merging import Merged
from chordal_cluster.workspace.tree import File, Tree
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.errors import CodeFailed
from chordal_schemas.text import excerpt

CHECK_SECONDS = 1800
MOST_IGNORED_KEPT = 100
"""A `merge` function that writes more git-ignored files has built or installed something."""
CANNOT_RUN = (126, 127)
CANNOT_START = re.compile(
    r"\S*python[\d.]*: No module named |bash: .*(command not found|syntax error|unexpected EOF)"
)


class MergedFiles:
    def __init__(self, actor: Actor, job: StoredJob) -> None:
        self.actor, self.job, self.blobs = actor, job, actor.blobs
        self.written: str | None = None
        """The blob that holds what the supervisor itself wrote."""
        self.first_check = ""
        """What the job's own check said of the untouched files."""
        self._merged: Merged | None = None

    async def merged(self) -> Merged:
        if self._merged is None:
            self._merged = await merging.of_job(self.blobs, self.job)
        return self._merged

    async def tree(self) -> Tree | None:
        """Null for a job that has no workspace, and has made no file."""
        files = (await self.merged()).files
        return files if files or self.job.job_settings.workspace else None

    def copy(self, files: Tree, lazy: bool = False) -> AbstractAsyncContextManager[WorkingCopy]:
        return working_copy.of(self.blobs, files, lazy=lazy)

    async def adopt(self, copy: WorkingCopy) -> None:
        """What was written in `copy` becomes the job's."""
        before, lease = copy.files, self.actor.lease
        await copy.scan()
        if 0 < len(copy.ignored) <= MOST_IGNORED_KEPT:
            copy.wanted |= copy.ignored
            await copy.scan()
        if copy.dropped:
            await note_dropped(lease, copy.dropped)
        await self._keep(before, copy.files)

    async def add(self, contents: Mapping[str, bytes]) -> None:
        """These become the job's files, by their paths."""
        before, put = (await self.merged()).files, self.blobs.cache.put
        new = {path: File(tree.PLAIN, put(content)) for path, content in contents.items()}
        await self._keep(before, before | new)

    async def _keep(self, before: Tree, after: Tree) -> None:
        if changes := tree.diff(before, after):
            listing = tree.encode(changes)
            self.written = await self.blobs.keep(self.actor.lease, listing, tree.blobs_in(changes))
            self._merged = Merged(after, {})

    async def try_check(self) -> str | None:
        """Why the job's own check cannot start, if it has one."""
        if (command := self.job.shown.check) is None:
            return None
        try:
            ran = await self._run(_in_shell(command), None, confined=True)
        except CodeFailed as error:
            return str(error)
        said = excerpt(secrets.hide(ran.stdout.strip()), 3000)
        if ran.status in CANNOT_RUN or (ran.status and CANNOT_START.match(said)):
            return (
                f"The check `{command}` cannot start in the sandbox, so no model was called: "
                f"{said}\n"
                "Install what it needs in the project's .venv or node_modules, or use "
                "`sandbox.setup` or `sandbox.read` in a team file."
            )
        self.first_check = (
            f"To finish, the files must pass `{command}`. As they are, it {ran.how}:\n{said}"
        )
        return None

    async def objection(self, answer: Any, hidden: frozenset[str] = frozenset()) -> str | None:
        """Why the job may not finish with its files as they are. No line of `hidden` is shown."""
        if (merged := await self.merged()).conflicts:
            return f"Subtasks' edits conflict. Every side is kept.\n{merged.account(hidden)}"
        check = self.actor.team.spec.supervisor.check
        if check and (failure := await self.failure_of(check, answer)):
            return failure
        own = self.job.shown.check
        return await self.failure_of(_in_shell(own), answer, True, own) if own else None

    async def failure_of(
        self, check: list[str], answer: Any, confined: bool = False, name: str | None = None
    ) -> str | None:
        """With `confined`, it runs in the sandbox even if the team has turned that off."""
        try:
            ran = await self._run(check, answer, confined)
        except CodeFailed as error:
            return str(error)
        if name and ran.status:
            return ran.failure(f"The check `{name}`")
        return checks.failure(check, ran)

    async def _run(self, check: list[str], answer: Any, confined: bool) -> ProgramResult:
        subtasks = [(each.number, each.shown.id) for each in self.job.subtasks]
        sandbox, stopwatch = Sandbox(self.actor, confined), self.actor.lease.stopwatch
        try:
            async with (
                self.copy((await self.merged()).files) as copy,
                stopwatch.limit(stopwatch.used + CHECK_SECONDS),
            ):
                about = answer, self.job.ref, subtasks, await self._repository(copy, check)
                return await checks.run(sandbox, check, copy.folder, *about)
        except TimeoutError:
            raise CodeFailed(f"The check did not end within {CHECK_SECONDS} s.") from None

    async def _repository(self, copy: WorkingCopy, check: list[str]) -> Repository | None:
        blobs, settings, files = self.blobs, self.job.job_settings, copy.files
        found = await base.of(blobs, settings)
        if not sandbox_repository.is_needed(found, " ".join(check), True, files, True, blobs.cache):
            return None
        made = await series.of(blobs, settings, await series.made_by(blobs, self.job), files)
        with sandbox_repository.unless_needed_by(" ".join(check)):
            return await sandbox_repository.make(blobs, copy, made, files, settings.lent)
        return None


def _in_shell(command: str) -> list[str]:
    # Without pipefail, `pytest | tail` would always pass.
    return ["bash", "-o", "pipefail", "-c", f"exec </dev/null; {command}"]
