"""Stores a value with its exact types, which JSON loses: a set, or a key that is a number."""

import base64
import dataclasses
import enum
import functools
import io
import pickle
import sys
from typing import Any

from pydantic import BaseModel, SecretStr

from chordal_cluster.team import callables

BUILT_IN = {dict, list, tuple, set, frozenset, str, int, float, complex, bytearray}
OF_DATA = {"collections", "datetime", "decimal", "fractions", "pathlib", "uuid", "zoneinfo"}
OF_DATA |= {"ipaddress", "pydantic_core"}
"""The packages whose classes only hold data."""


def _check(kind: object) -> Any:
    if isinstance(kind, type) and (
        kind in BUILT_IN
        or kind.__module__.partition(".")[0] in OF_DATA
        or issubclass(kind, BaseModel | SecretStr | enum.Enum | tuple)
        or dataclasses.is_dataclass(kind)
        or callables.is_of_team(kind)
    ):
        return kind
    raise pickle.PickleError(f"{kind} is no class of data.")


class _Writer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        _check(value if isinstance(value, type) else type(value))
        return NotImplemented


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """It imports nothing, and gives nothing but the classes of data and the team's own."""
        return _check(functools.reduce(getattr, name.split("."), sys.modules[module]))


def stored(value: object) -> str | None:
    """Null if it holds anything but data."""
    try:
        _Writer(written := io.BytesIO()).dump(value)
    except Exception:
        return None
    return base64.b64encode(written.getvalue()).decode()


def read(text: str) -> Any:
    return _Reader(io.BytesIO(base64.b64decode(text))).load()
