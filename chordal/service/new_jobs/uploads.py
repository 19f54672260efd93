"""Makes a workspace from uploaded files. Their names are checked, and never opened as paths."""

import itertools
import re
from collections.abc import Iterable

from chordal_cluster.secrets import credential_files
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.tree import File, Snapshot
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip, valid_text

LONGEST_PART, LONGEST_PATH, MOST_PARTS = 255, 1000, 100
MOST_LEFT_OUT = 1000
"""The job lists them all, and every reader of the job gets that list."""


def snapshot(files: Iterable[tuple[str, bytes]]) -> Snapshot:
    found, sizes, left_out = Snapshot(), {}, set()
    for name, content in files:
        path = _checked(name)
        if secret := credential_files.in_path(path):
            left_out.add(secret)
        elif path in found.tree:
            raise InputError(f'Two files are named "{clip(path, 200)}". Rename one.')
        else:
            found.tree[path], sizes[path] = File(tree.PLAIN, found.add(content)), len(content)
    tree.check_size(sizes)
    for path, following in itertools.pairwise(sorted(f"{each}/" for each in found.tree)):
        if following.startswith(path):
            raise InputError(f'"{clip(path[:-1], 200)}" is given both as a file and as a folder.')
    if len(left_out) > MOST_LEFT_OUT:
        raise InputError(f"More than {MOST_LEFT_OUT:,} files hold credentials. Leave them out.")
    found.left_out = sorted(left_out)
    return found


def _checked(name: str) -> str:
    path = valid_text(name).removeprefix("./")
    parts = path.split("/")
    is_long = len(path.encode()) > LONGEST_PATH or len(parts) > MOST_PARTS
    if is_long or max(map(len, path.encode().split(b"/"))) > LONGEST_PART:
        raise InputError(f'The file name "{clip(path, 80)}" is too long.')
    if re.search(r"[\x00-\x1f\x7f\\]", path) or any(map(tree.is_forbidden, parts)):
        raise InputError(
            f'The file name "{clip(path, 200)}" is not allowed. Give a relative path with "/" '
            'between its parts, and with no ".." or ".git" among them.'
        )
    return path
