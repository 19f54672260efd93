"""Adds a job's commits to the user's repository, as a new branch and nothing else."""

import asyncio
import dataclasses
import tempfile
import textwrap
import time
from pathlib import Path

from chordal.files.git import user_repository
from chordal.files.git.user_repository import UserRepository
from chordal.service.jobs import diff
from chordal.service.jobs.diff import JobFiles
from chordal_cluster.repository import series
from chordal_cluster.repository.commit_writer import (
    CHORDAL,
    USER,
    CommitWriter,
    author_of,
    dated,
    identity,
)
from chordal_cluster.repository.commits import JOB, Commit, with_trailer
from chordal_cluster.repository.series import Series
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.git import Git
from chordal_schemas.errors import InputError, StateError
from chordal_schemas.job import BranchCommit, Delivery
from chordal_schemas.text import clip, excerpt, inert, listed, valid_text

MOST_COMMITS = 1000
SUBJECT = 72
UNCOMMITTED = "The first commit holds what you had not committed: {}."
IGNORED = "These new files are not on the branch, since your git ignores them: {}."
NOT_TAKEN = (
    "These changes are not on the branch: {}. Each is in a submodule, or where you have a file "
    "that was left out of the job. To get them, apply the job with no branch, or export it."
)
UNCHANGED = "Nothing was changed."


async def add(job: StoredJob, files: JobFiles, folder: Path, name: str) -> Delivery:
    if (base := job.job_settings.base) is None:
        raise StateError(
            f"Job {job.ref.id} did not start from a git commit, so it has no base for a branch. "
            "Apply it with no branch, and commit the files yourself."
        )
    repository = await asyncio.to_thread(_checked, folder, base, name)
    made = await series.made_by(files.blobs, job)
    if job.shown.state != "done":  # A follow-up must not take the whole job for applied.
        made = [dataclasses.replace(each, job=f"{each.job} (partial)") for each in made]
    found = await series.of(files.blobs, job.job_settings, made, files.merged.files)
    uncommitted = filter(None, map(found.root.get, found.base.uncommitted))
    await files.blobs.fetch(each.blob for each in uncommitted)
    return await asyncio.to_thread(_deliver, repository, files, found, name)


def _checked(folder: Path, base: str, name: str) -> UserRepository:
    if (repository := user_repository.around(folder)) is None:
        raise InputError(f"{folder} is in no git repository. Name the job's folder in a clone.")
    git = repository.here
    if "\0" in name or git.ask("check-ref-format", "--branch", name) != name or name == "@":
        raise InputError(f'Git does not allow "{clip(name, 100)}" as the name of a branch.')
    if not repository.commit(base):
        text = (
            f"The repository of {folder} lacks the commit {base[:12]}, which the job started from."
        )
        raise StateError(f"{text} Fetch it, or name a clone that has it. {UNCHANGED}")
    # The current branch may have no commit yet.
    taken = git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n")
    for other in filter(None, [*taken, git.ask("symbolic-ref", "--quiet", "--short", "HEAD")]):
        if f"{other}/".startswith(f"{name}/") or name.startswith(f"{other}/"):
            text = f'The branch "{valid_text(other)}" exists in {folder}.'
            raise StateError(f"{text} Choose another name. {UNCHANGED}")
    return repository


def _deliver(repository: UserRepository, files: JobFiles, found: Series, name: str) -> Delivery:
    base, git, folder = found.base, repository.itself, repository.here.folder
    with tempfile.TemporaryDirectory(prefix="chordal-") as scratch:
        cache = files.blobs.cache
        writer = CommitWriter(git, cache, Path(scratch).resolve(), base.commit, base.prefix)
        new = {path for each in found.commits for path in each.changes} - found.root.keys()
        writer.leave_out(ignored := repository.ignored_from_outside(new))
        has_own = _write(git, writer, found.at_most(MOST_COMMITS))
    git("update-ref", "-m", "chordal apply", f"refs/heads/{name}", str(writer.head), "")
    changes = tree.diff(found.root, found.files)
    skipped = writer.skipped & changes.keys()
    warnings = {
        UNCOMMITTED: base.uncommitted if has_own else [],
        NOT_TAKEN: sorted(skipped - ignored),
        IGNORED: sorted(skipped & ignored),
    }
    return Delivery(
        folder=valid_text(str(folder)),
        files=diff.listing({path: pair for path, pair in changes.items() if path not in skipped}),
        branch=valid_text(name),
        commits=_listed(git, f"{base.commit}..{writer.head}"),
        warnings=[
            text.format(listed(map(valid_text, of), 10)) for text, of in warnings.items() if of
        ],
    )


def _write(git: Git, writer: CommitWriter, found: Series) -> bool:
    """Returns whether the user has a commit of their own.

    No date is the present, so a follow-up's branch starts with the very same commits.
    """
    user: dict[str, str] = {}
    for role, stand_in in (("AUTHOR", USER), ("COMMITTER", CHORDAL)):
        # Git refuses to commit for a user who has not told it their name.
        user |= {} if git.ask("var", f"GIT_{role}_IDENT") else identity(role, *stand_in)
    date = next((each.date for each in found.commits if each.date), int(time.time()))
    has_own = writer.start_from(found.base, found.root, user | dated(date))
    for commit in found.commits:
        date = max(date, commit.date)
        author = identity("AUTHOR", *author_of(commit.worker))
        writer.commit(commit, _message(commit), user | author | dated(date))
    return has_own


def _listed(git: Git, commits: str) -> list[BranchCommit]:
    how = ("--no-show-signature", "--encoding=UTF-8", "--reverse", "-z")
    found = git.fields("log", *how, "--format=%H%n%an%n%s", commits, "--")
    lines = (valid_text(each).split("\n", 2) for each in found)
    return [BranchCommit(id=id, author=author, subject=subject) for id, author, subject in lines]


def _message(commit: Commit) -> str:
    if not commit.subtask:
        return "Bring in the job's other changes\n"
    subtask = clip(inert(commit.subtask), 50)
    if commit.message is not None:
        text = inert(commit.message).strip() or _described(commit, subtask)
    elif commit.is_rest:
        text = f'Add what the subtask "{subtask}" left uncommitted'
    else:
        text = _described(commit, subtask)
    return with_trailer(with_trailer(text, JOB, commit.job), "Chordal-Subtask", subtask)


def _described(commit: Commit, subtask: str) -> str:
    asked = inert(commit.instruction).strip()
    sentence = asked[:1000].partition("\n")[0].partition(". ")[0].removesuffix(".")
    subject = textwrap.shorten(sentence, SUBJECT, placeholder="…").removeprefix("…")
    body = "" if asked.removesuffix(".") == subject else excerpt(asked, 2000)
    return "\n\n".join([subject or f'Do the subtask "{subtask}"', body])
