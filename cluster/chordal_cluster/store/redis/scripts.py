"""Assembles each Lua script from the shared library and its own file."""

import functools
import hashlib
from pathlib import Path

FORMAT = 2
"""The version of all that is stored. Raise it, with a migration, when old data would misread."""

FOLDER = Path(__file__).parent.with_name("lua")
LIBRARY = [
    *("keys", "prelude", "states", "budget", "requests", "leases", "jobs"),
    *("damaged_jobs", "model_queue", "crashes", "team_versions", "search", "conclude"),
]
# These take on new work, so a full Redis refuses them. All others record or end existing work.
REFUSED_WHEN_FULL = {"jobs/submit", "blobs/put", "search/put"}

FRAME = """\
#!lua{flags}
local FORMAT = {format}
{library}
local stored = tonumber(call('GET', key.format)) or FORMAT
if stored > FORMAT then return redis.error_reply('FORMAT ' .. stored) end
local raw = {{}}
local function main()
{body}
end
return {{conclude(main), raw}}
"""


@functools.cache
def _library() -> str:
    return "\n".join((FOLDER / "lib" / f"{name}.lua").read_text() for name in LIBRARY)


@functools.cache
def _body(name: str) -> str:
    return (FOLDER / f"{name}.lua").read_text()


def source(name: str) -> str:
    return FRAME.format(
        flags="" if name in REFUSED_WHEN_FULL else " flags=allow-oom",
        format=FORMAT,
        library=_library(),
        body=_body(name),
    )


def preload() -> None:
    """For a process that must still reach Redis once it can open no file."""
    for file in FOLDER.glob("*/*.lua"):
        if file.parent.name != "lib":
            _body(f"{file.parent.name}/{file.stem}")


@functools.cache
def sha(name: str) -> str:
    return hashlib.sha1(source(name).encode(), usedforsecurity=False).hexdigest()
