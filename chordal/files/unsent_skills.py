"""Tells of the skills that a user sees in their project, and that its workspace leaves out."""

from pathlib import Path

from chordal_cluster.skills import catalog, in_workspace
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.text import listed


def warnings(team: Team, folder: Path, files: Snapshot, prefix: str) -> list[str]:
    """`prefix` is the folder's place in its repository."""
    tops = [folder, *folder.parents[: prefix.count("/")]]
    seen = catalog.in_folders(top / each for top in tops for each in in_workspace.FOLDERS)
    if not seen.skills:
        return []
    sent = in_workspace.of_files(files.tree, lambda blob: files.contents[blob]())
    missing = [name for name in seen.skills if name not in sent.skills | team.skills.skills]
    text = (
        f"These skills are not in the job: {listed(missing)}. Git ignores them, or they lie "
        "outside the workspace, or below a further folder. To use them, list their folder under "
        "`skills` in a team file."
    )
    return [text] if missing else []
