"""The job's files as the supervisor's model may see them: less what private workers changed."""

import asyncio
import contextlib

from chordal_cluster.objects import blob_id
from chordal_cluster.workspace import conflicts, tree
from chordal_cluster.workspace.tree import Tree
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_supervisor.files.merged import MergedFiles


class VisibleFiles(contextlib.AsyncExitStack):
    """Its copy on disk is made when it is first needed, and lasts until the context is left."""

    def __init__(self, files: MergedFiles) -> None:
        super().__init__()
        self._files = files
        self.lock = asyncio.Lock()
        """For a tool that reads the copy."""
        self.private_blobs: set[str] = set()
        """The contents that private workers wrote. Set by `hidden`."""
        self._hidden: frozenset[str] | None = None
        self._copy: WorkingCopy | None = None

    async def hidden(self) -> frozenset[str]:
        if self._hidden is None:
            self._hidden = frozenset(await self._private_paths())
        return self._hidden

    async def _private_paths(self) -> set[str]:
        files, job, team = self._files, self._files.job, self._files.actor.team
        made = [
            blob
            for each in job.subtasks
            if (blob := each.changes or each.partial)
            and (each.private or not team.shows_evidence(each.shown.worker))
        ]
        changes = await files.blobs.changes(made)
        # Nothing says who made the changes that came from an earlier job or an outer team.
        settings, teams = job.job_settings, files.actor.node.teams
        starts = [settings.origin, *(listing for _, listing in job.submission.followed)]
        all_open = job.root.team in teams and all(
            each.shows_evidence(name) for each in teams.values() for name in each.spec.workers
        )
        for start in () if all_open else set(starts) - {settings.workspace}:
            before = await files.blobs.tree(start)
            changes.append(tree.diff(before, await files.blobs.tree(settings.workspace)))
        paths = {path for each in changes for path in each}
        if not paths:
            return paths
        # A file keeps its secrets when another worker moves or copies it.
        self.private_blobs = {new.blob for each in changes for _, new in each.values() if new}
        self.private_blobs.discard(blob_id(b""))
        return paths | {
            path
            for path, file in (await files.merged()).files.items()
            if file.blob in self.private_blobs or path.partition(conflicts.ASIDE)[0] in paths
        }

    async def tree(self) -> Tree:
        hidden = await self.hidden()
        return {p: f for p, f in (await self._files.merged()).files.items() if p not in hidden}

    async def copy(self) -> WorkingCopy:
        if self._copy is None:
            self.callback(setattr, self, "_copy", None)
            lazy_copy = self._files.copy(await self.tree(), lazy=True)
            self._copy = await self.enter_async_context(lazy_copy)
        return self._copy
