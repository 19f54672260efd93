"""The user's tags, for the commits that are sent."""

import os
from collections.abc import Mapping

from chordal.files.git.user_repository import UserRepository
from chordal_cluster.workspace.git import Git

OWN_NAMES = ("base", "submitted", "main")
"""The sandbox's own refs, which a tag would make ambiguous."""
MOST_MOVED = 20


def of(own: Git, repository: UserRepository, commit: str, ids: Mapping[str, str]) -> dict[str, str]:
    """By name, the object of each. `ids` are those that the commits have in what is sent."""
    shape = "--format=%(refname:lstrip=2)%00%(objectname)%00%(object)%00%(tagger)"
    only = [f"--merged={commit}"] if repository.prefix else []
    listed = repository.here("for-each-ref", shape, "--sort=-creatordate", *only, "refs/tags")
    found: dict[str, str] = {}
    annotated = []
    for place, line in enumerate(listed.split(b"\n")[:-1]):
        name, tag, inner, tagger = os.fsdecode(line).split("\0")
        target = inner or tag
        if repository.prefix and target not in ids and place < MOST_MOVED:
            # The folder's history has only the commits that touch it.
            target = own.text("rev-list", "-1", target, "--", f":(literal){repository.prefix}")
        if target not in ids or name in OWN_NAMES:
            continue
        found[name] = tag if ids[target] == (inner or tag) else ids[target]
        if tagger and found[name] != tag:  # `git describe` takes only these.
            annotated.append(f"tag {name}\nfrom {ids[target]}\ntagger {tagger}\ndata 0\n")
    if annotated:
        stream = os.fsencode("".join(annotated))
        own("fast-import", "--quiet", "--date-format=raw-permissive", stdin=stream)
        made = own.text("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/tags")
        words = made.replace("\n", " ").split(" ")
        found.update(zip(words[::2], words[1::2], strict=True))
    return found
