"""Bubblewrap's arguments. Only listed paths are bound: binding / would expose Redis's socket."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chordal_cluster import folders
from chordal_cluster.workspace.tree import SEEN_AT
from chordal_schemas.errors import SetupError

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"]
ETC = ["alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group", "localtime"]
ETC += ["hosts", "nsswitch.conf", "fonts", "mime.types", "os-release", "ssl/certs", "pki/ca-trust"]
ETC += ["ssl/openssl.cnf", "pki/tls/certs", "resolv.conf", "protocols", "services"]
PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
INSTALL = "Install it (on Linux: apt install bubblewrap, or dnf install bubblewrap)."
ALLOW_IN_APPARMOR = (
    "AppArmor denies it user namespaces, as on Ubuntu 24.04. Allow them for /usr/bin/bwrap with: "
    "sudo apt install bubblewrap apparmor-profiles && sudo cp "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict\n"
    "Or allow them for every program with: "
    "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0\n"
)
ALLOW = (
    "Allow user namespaces. In a container, see the sandbox's settings in docs/how-to/deploy.md. "
)
UNCONFINED = "To run commands unconfined instead, put `sandbox: {enabled: false}` in team.yaml."


def _remedy(complaint: str) -> str:
    is_apparmor = re.search("uid map: Permission denied|Failed RTM_NEWADDR", complaint)
    return (ALLOW_IN_APPARMOR if is_apparmor else ALLOW) + UNCONFINED


@functools.cache
def outer() -> list[str]:
    """The start of every command line. Raises `SetupError` if this machine has no sandbox."""
    if (program := shutil.which("bwrap")) is None:
        text = "There is no sandbox, since bubblewrap (bwrap) is not on PATH."
        raise SetupError(f"{text} {INSTALL} {UNCONFINED}")
    words = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    words += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    # Root owns these, and so could write them even with no capability.
    for path in ("/proc/sys", "/proc/sysrq-trigger"):
        words += ["--ro-bind-try", path, path]
    for path in SYSTEM + [f"/etc/{name}" for name in ETC]:
        linked = path in SYSTEM and os.path.islink(path)
        words += ["--symlink", os.readlink(path), path] if linked else ["--ro-bind-try", path, path]
    tried = subprocess.run([*words, "/bin/sh", "-c", ""], capture_output=True, text=True)
    if tried.returncode:
        said = tried.stderr.strip().rstrip(".")
        raise SetupError(f"The sandbox, bubblewrap, cannot start: {said}. {_remedy(said)}")
    return words


def inner(workspace: Path, origin: str | None, lent: Mapping[str, Path]) -> list[str]:
    """The workspace, and read-only folders by where they appear. `origin` is the user's folder."""
    binds = {place: ("--ro-bind", str(source)) for place, source in lent.items()}
    # An editable install points at the user's own folder, so the copy must appear there too.
    twins = {origin: workspace} if origin and _is_free(origin) else {}
    twins |= dict(editable(workspace, list(lent.values())))
    for place, source in {**twins, SEEN_AT: workspace}.items():
        binds[place] = ("--bind", str(source))
    words = [word for place in sorted(binds) for word in (*binds[place], place)]
    home = folders.home().resolve()
    for place, source in lent.items():
        if home.is_relative_to(source) and home.exists():
            words += ["--tmpfs", str(place / home.relative_to(source))]
    for place, source in lent.items():
        words += (word for name in _caches(source) for word in ("--tmpfs", f"{place}/{name}"))
    return [*words, "--remount-ro", "/", "--chdir", SEEN_AT]


def _caches(lent: Path) -> Iterator[str]:
    """JavaScript's tools write inside node_modules. A mount point has to be there beforehand."""
    for name in (".cache", ".tmp", ".vite", ".vite-temp") if lent.name == "node_modules" else ():
        with contextlib.suppress(OSError):
            (lent / name).mkdir(exist_ok=True)
            yield name


def _is_free(place: str) -> bool:
    path = Path(os.path.normpath(place))
    taken = [*SYSTEM, "/etc", "/dev", "/proc", SEEN_AT]
    return len(path.parts) > 1 and path != Path("/tmp") and not any(map(path.is_relative_to, taken))


def interpreters(lent: list[Path]) -> Iterator[Path]:
    """Chordal's own Python, and the one behind each virtual environment."""
    yield from map(Path, (sys.prefix, sys.base_prefix))
    for folder in [Path(sys.prefix), *lent]:
        python = folder / "bin" / "python"
        while (folder / "pyvenv.cfg").is_file() and python.is_symlink():
            python = Path(os.path.normpath(python.parent / os.readlink(python)))
            if any((python.parent.parent / "lib").glob("python3*/os.py")):
                yield python.parent.parent


def editable(workspace: Path, lent: list[Path]) -> Iterator[tuple[str, Path]]:
    """Where a project of the workspace is installed from, and where the copy has it."""
    installed = {name: path for each in lent for name, path in _editable_in(each).items()}
    for depth in ("", "*/", "*/*/") if installed else ():
        for file in (file for name in PROJECT_FILES for file in workspace.glob(depth + name)):
            if not file.is_file() or file.resolve() != file:
                continue
            text = file.read_text(errors="replace")
            named = re.search(r"""\bname\s*=\s*["']?([\w.-]+)""", text)
            if named and (path := installed.get(_normal(named[1]))) and _is_free(path):
                yield path, file.parent


@functools.cache
def _editable_in(folder: Path) -> dict[str, str]:
    found = {}
    for record in folder.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        source = json.loads(record.read_text())
        if source.get("dir_info", {}).get("editable"):
            name = _normal(record.parent.name.partition("-")[0])
            found[name] = unquote(urlsplit(source["url"]).path)
    return found


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()
