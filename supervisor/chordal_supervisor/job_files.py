"""A job's files with its subtasks' changes merged in, and the `check` that they must pass."""

from contextlib import AbstractAsyncContextManager
from typing import Any

from chordal_cluster.runtime.node import Node
from chordal_cluster.sandbox import checks
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import merging, working_copy
from chordal_cluster.workspace.merging import Merged
from chordal_cluster.workspace.tree import Tree
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.errors import CodeFailed

CHECK_SECONDS = 1800


class MergedFiles:
    def __init__(self, node: Node, team: Team, lease: Lease, job: StoredJob) -> None:
        self._node, self._team, self._lease, self._job = node, team, lease, job
        self._blobs = Blobs(lease.connection, lease.home)
        self._merged: Merged | None = None

    async def merged(self) -> Merged:
        if self._merged is None:
            self._merged = await merging.of_job(self._node.blob_cache, self._blobs, self._job)
        return self._merged

    async def tree(self) -> Tree | None:
        """Null for a job that has no workspace, and has made no file."""
        files = (await self.merged()).files
        return files if files or self._job.job_settings.workspace else None

    def copy(self, files: Tree) -> AbstractAsyncContextManager[WorkingCopy]:
        return working_copy.of(self._node.blob_cache, self._blobs, files)

    async def objection(self, answer: Any) -> str | None:
        """Why the job may not finish with its files as they are."""
        merged, stopwatch = await self.merged(), self._lease.stopwatch
        if merged.conflicts:
            return f"Subtasks' edits conflict. Both sides are kept.\n{merged.account()}"
        if (check := self._team.spec.supervisor.check) is None:
            return None
        subtasks = [(each.number, each.shown.id) for each in self._job.subtasks]
        try:
            async with (
                self.copy(merged.files) as copy,
                stopwatch.limit(stopwatch.used + CHECK_SECONDS),
            ):
                where = self._node, self._team, self._lease
                return await checks.failure(*where, check, copy.folder, answer, subtasks)
        except TimeoutError:
            return f"The check did not end within {CHECK_SECONDS} s."
        except CodeFailed as error:
            return str(error)
