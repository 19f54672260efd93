"""Takes a user's folder, or one commit of it, as a job's workspace."""

from pathlib import Path

from chordal.files import apply, receipts, unsent_skills
from chordal.files.git import job_base, user_repository
from chordal.service.jobs.diff import JobFiles
from chordal.service.new_jobs.new_job import Workspace
from chordal_cluster.repository.base import Base
from chordal_cluster.sandbox import own_dependencies
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import snapshot
from chordal_cluster.workspace.tree import Changes
from chordal_schemas.errors import InputError
from chordal_schemas.text import valid_text


def of(
    team: Team,
    given: Path,
    is_local: bool,
    ref: str | None = None,
    has_check: bool = False,
    has_store: bool = False,
    with_git: bool = True,
) -> Workspace:
    async def unapplied(earlier: JobFiles) -> Changes:
        if (applied := receipts.jobs_applied(earlier, source, base.applied if base else ()))[-1]:
            return {}
        refusal = f"Job {earlier.jobs[-1]} cannot be followed with this workspace"
        return await apply.unapplied(earlier, source, applied, refusal)

    source = folder = snapshot.checked(given)
    names = snapshot.listed(folder)
    installed, lent = _dependencies(team, folder, names, is_local)
    base: Base | None = None
    warnings: list[str] = []
    if ref is None:
        unsent = tuple(f"{each}/" for each in installed)
        files = snapshot.of(
            folder, (name for name in names if not name.startswith(unsent)), has_store
        )
        try:
            repository = user_repository.around(folder)
        except InputError as error:
            repository, warnings = None, [f"The job has no git history, and no base. {error}"]
        commit = repository.commit("HEAD") if repository else None
    else:
        repository, commit = user_repository.commit_named(folder, str(ref))
        files, source = user_repository.checked_out(repository, commit, has_store)
    if repository and commit and with_git:
        with_history = has_check or _runs_commands(team)
        base, warnings = job_base.of(repository, commit, files, source, with_history)
    if ref is None and any(each.calls_model for each in team.all_workers()):
        warnings += unsent_skills.warnings(
            team, folder, files, repository.prefix if repository else ""
        )
    return Workspace(files, valid_text(str(folder)), unapplied, lent, base=base, warnings=warnings)


def _dependencies(
    team: Team, folder: Path, names: dict[str, bool], is_local: bool
) -> tuple[list[str], list[str]]:
    """The installed ones that are not uploaded, and those that are lent."""
    installed, sandbox = own_dependencies.found_in(folder, names), team.spec.sandbox
    lends = is_local and sandbox.enabled and not sandbox.setup
    # A copy of node_modules works elsewhere, and a function sees nothing that is only lent.
    if not lends or any(each.is_code for each in team.all_workers()):
        installed = [
            each
            for each in installed
            if not (each.endswith("node_modules") and any(n.startswith(f"{each}/") for n in names))
        ]
    return installed, installed if lends else []


def _runs_commands(team: Team) -> bool:
    """Only a command could read the history."""
    has_check = any(each.spec.supervisor.check for each in team.tree().values())
    return has_check or any(each.has_bash or each.check for each in team.all_workers())
