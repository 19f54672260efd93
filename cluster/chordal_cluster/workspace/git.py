"""Runs git, with nothing from the environment that could point it at another repository."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from chordal_schemas.errors import SetupError

ALWAYS = ["--no-replace-objects", "--no-optional-locks", "-c", "core.fsmonitor=false"]
# No hook runs, and the filter of LFS installs none.
ALWAYS += ["-c", f"core.hooksPath={os.devnull}"]
IMPERSONAL = ["-c", f"core.excludesFile={os.devnull}", "-c", f"core.attributesFile={os.devnull}"]
PERSONAL_VARIABLE = re.compile(r"GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|(AUTHOR|COMMITTER|LFS)_\w+)")
# Otherwise glibc returns zlib's buffers after each object, which doubles the time of an import.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**24)}
# These would write in the user's repository, or stop at what is only a warning here.
OFF_IN_OWN_WORK_TREE = ("splitIndex", "sparseCheckout", "untrackedCache", "safecrlf")


@dataclass(frozen=True)
class Git:
    folder: Path
    options: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    personal: bool = False
    """The user's own configuration counts, such as their global ignore file."""

    def run(self, *words: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or (self.personal and PERSONAL_VARIABLE.fullmatch(name))
        }
        if not self.personal:
            environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        try:
            return subprocess.run(
                ["git", *ALWAYS, *([] if self.personal else IMPERSONAL), *self.options, *words],
                cwd=self.folder,
                input=stdin,
                capture_output=True,
                env={**KEEP_MEMORY, **environment, **self.variables},
            )
        except FileNotFoundError:
            raise SetupError("Workspaces need git, which is not on PATH. Install it.") from None

    def __call__(self, *words: str, stdin: bytes = b"") -> bytes:
        if (done := self.run(*words, stdin=stdin)).returncode:
            raise SetupError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def text(self, *words: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*words, stdin=stdin)).removesuffix("\n")

    def fields(self, *words: str, stdin: bytes = b"") -> list[str]:
        """Of a command that has -z."""
        return os.fsdecode(self(*words, stdin=stdin)).split("\0")[:-1]

    def ask(self, *words: str) -> str | None:
        """Null if git says no."""
        done = self.run(*words)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def sizes(self, blobs: Mapping[str, str]) -> dict[str, int]:
        """By the same keys, for those that the repository has."""
        said = self.text("cat-file", "--batch-check=%(objectsize)", stdin=lines(blobs.values()))
        return {key: int(n) for key, n in zip(blobs, said.splitlines(), strict=True) if n.isdigit()}

    def with_work_tree(self, scratch: Path) -> "Git":
        """The same repository with an empty work tree and another index."""
        (work_tree := scratch / "work").mkdir()
        options = [*self.options, f"--work-tree={work_tree}"]
        options += [word for name in OFF_IN_OWN_WORK_TREE for word in ("-c", f"core.{name}=false")]
        variables = {**self.variables, "GIT_INDEX_FILE": str(scratch / "index")}
        return replace(self, folder=work_tree, options=options, variables=variables)


def create(folder: Path, object_format: str = "sha1") -> Git:
    """An empty bare repository for passing use. It saves a run of `git init`."""
    for name in ("objects/info", "refs/heads", "info"):
        (folder / name).mkdir(parents=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    extension = "[extensions]\nobjectFormat = sha256\n" * (object_format == "sha256")
    version = f"[core]\nrepositoryFormatVersion = {int(bool(extension))}\nfsync = none\n"
    (folder / "config").write_text(version + extension)
    return Git(folder, [f"--git-dir={folder}"])


def like(model: Path, folder: Path) -> Git:
    """An empty repository with the settings of another that we made."""
    made = create(folder)
    for name in ("config", "info/attributes", "shallow"):
        if (model / name).exists():
            shutil.copyfile(model / name, folder / name)
    return made


def borrow(repository: Path, objects: Path) -> None:
    """The path is not quoted, since `git clone` could not read it then."""
    (repository / "objects/info/alternates").write_bytes(lines([str(objects)]))


@contextmanager
def no_repository(folder: Path, personal: bool = False) -> Iterator[Git]:
    """It sees a folder's files, but no repository's index or settings."""
    with tempfile.TemporaryDirectory() as empty:
        yield Git(folder, [*create(Path(empty)).options, "--work-tree=."], personal=personal)


def ignored(folder: Path, names: list[str]) -> set[str]:
    """Those that the folder's own .gitignore files name."""
    if not names:
        return set()
    with no_repository(folder) as git:
        return ignored_by(git, names, "--no-index")


def ignored_by(git: Git, names: Iterable[str], *how: str) -> set[str]:
    # The prefix keeps a name that starts with a colon from being read as a pattern.
    found = git.run("check-ignore", *how, "-z", "--stdin", stdin=joined(f"./{n}" for n in names))
    return {os.fsdecode(each[2:]) for each in found.stdout.split(b"\0") if each}


def joined(paths: Iterable[str]) -> bytes:
    """For `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def lines(each: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in each))


def quoted(path: str) -> str:
    """For where git takes no -z."""
    spelled = re.sub(rb"[^\w./-]", lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
    return f'"{spelled.decode()}"'


def pattern_for(path: str) -> str:
    """Matches only that path, in a list of attributes or of what is ignored."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path)


def blob_id(content: bytes, object_format: str) -> str:
    return hashlib.new(object_format, b"blob %d\0%b" % (len(content), content)).hexdigest()
