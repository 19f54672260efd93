"""What a job's commits start from. It is one blob, which `JobSettings.git` names."""

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chordal_cluster.repository import commits
from chordal_cluster.repository.commits import Commit
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.blob_cache import JobBlobs
from chordal_schemas.submission import JobSettings

SETTINGS = ("core.autocrlf", "core.eol", "core.filemode", "core.symlinks")
"""All that the sandbox gets of the user's config. Without them, clean files would look changed."""


@dataclass(frozen=True)
class History:
    packs: Mapping[str, str]
    """The blobs of git's packs and their indexes, by name. They repeat none of the job's files."""
    head: str
    """The base commit, under the id that it has in them."""
    length: int
    shallow: Sequence[str]
    """The commits whose parents were cut off."""
    tags: Mapping[str, str]
    object_format: str
    has_other_ids: bool
    settings: Mapping[str, str] = field(default_factory=dict)
    stored_as: Mapping[str, str] = field(default_factory=dict)
    """By path, git's id of each unchanged file that only the user's setup converts, like LFS."""
    relinked: Sequence[str] = ()
    """The links that were made relative, and that git must leave alone."""


@dataclass(frozen=True)
class Base:
    files: str | None
    """The blob that lists the files as they were submitted."""
    commit: str | None = None
    """The user's, if they came from a repository."""
    prefix: str = ""
    """Their folder in that repository, with a slash at its end."""
    uncommitted: Sequence[str] = ()
    """The paths at which they differ from that commit."""
    nested: Sequence[str] = ()
    """The repositories among them that are no submodules."""
    applied: Sequence[str] = ()
    """The jobs whose commits are among the latest of that commit's history."""
    history: History | None = None
    inherited: Sequence[Commit] = ()
    """From earlier jobs, or from the team above."""

    def encode(self) -> bytes:
        history = self.history and vars(self.history)
        return tree.encode(
            vars(self) | {"history": history, "inherited": [*map(vars, self.inherited)]}
        )

    def followed_by(self, later: Sequence[Commit]) -> "Base":
        return dataclasses.replace(self, inherited=[*self.inherited, *later])

    def going_on_from(self, earlier: "Base | None", lacking: Collection[str]) -> "Base":
        """With the earlier commits that its files lack. They lack the changes to those paths."""
        made = (
            [each for each in earlier.inherited if each.job not in self.applied] if earlier else []
        )
        if earlier and (self.commit, self.files) == (earlier.commit, earlier.files):
            return self.followed_by(made)
        untracked = {path for each in made for path in each.untracks}
        return self.followed_by(commits.within(made, untracked.union(lacking)))

    async def blobs(self, blobs: JobBlobs) -> set[str]:
        """All that a job must keep to start from it."""
        found = {file.blob for file in (await blobs.tree(self.files)).values()}
        found |= {
            *filter(None, [self.files]),
            *(self.history.packs.values() if self.history else ()),
        }
        return found | commits.blobs_in(self.inherited)


async def of(blobs: JobBlobs, job_settings: JobSettings) -> Base:
    if job_settings.git is None:
        return Base(job_settings.workspace)
    await blobs.fetch([job_settings.git])
    data: dict[str, Any] = json.loads(blobs.read(job_settings.git))
    data["history"] = data["history"] and History(**data["history"])
    data["inherited"] = list(map(commits.from_json, data["inherited"]))
    return Base(**data)
