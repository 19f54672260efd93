"""Reads a team that is written in Python. Unlike reading a team file, that runs the team's code."""

import contextlib
import functools
import logging
import sys
from pathlib import Path

from chordal_cluster.extraction.data_files import DataFile
from chordal_cluster.team import team_code
from chordal_schemas.errors import InputError
from chordal_schemas.validation import Place

log = logging.getLogger("chordal.team")


class _Document(DataFile):
    def where(self, place: Place) -> str:
        return f"{self.name}, at {'.'.join(map(str, place))}" if place else self.name


def is_python(file: Path) -> bool:
    return file.suffix == ".py"


def read(file: Path, sub_team: str | None = None) -> DataFile:
    """`sub_team` refers to a team that is an object within the file's own."""
    from chordal_schemas.team.python_team import Team

    _announce(file.resolve())
    if problem := team_code.problem(file.parent, f"{file.name}:team"):
        raise InputError(f"{problem.rstrip()} It should say: team = chordal.Team(...)")
    with contextlib.redirect_stdout(sys.stderr):  # A command's own output may be JSON.
        team = team_code.load(file.parent, f"{file.name}:team")
    if not isinstance(team, Team):
        raise InputError(
            f"{file}: `team` should be a chordal.Team, but is a {type(team).__name__}."
        )
    data = team_code.load(file.parent, sub_team) if sub_team else team.as_data(file.name)
    return _Document(str(file), "in Python", data)


@functools.cache
def _announce(file: Path) -> None:
    log.info("Running %s to read the team.", file)
