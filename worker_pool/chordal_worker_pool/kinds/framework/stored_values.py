"""Stores a value with its exact types, which JSON loses: a set, or a key that is a number."""

import base64
import dataclasses
import enum
import functools
import io
import pickle
import sys
from typing import Any

from pydantic import BaseModel

CONTAINERS = {"dict", "list", "tuple", "set", "frozenset", "str", "int", "float", "bytearray"}
OF_DATA = {"collections", "datetime", "decimal", "fractions", "pathlib", "uuid", "zoneinfo"}
OF_DATA |= {"ipaddress", "pydantic_core"}
"""The packages whose classes only hold data."""


class _DataOnly(pickle.Unpickler):
    """It imports nothing, and calls nothing but the classes of data."""

    def find_class(self, module: str, name: str) -> Any:
        kind = functools.reduce(getattr, name.split("."), sys.modules[module])
        if isinstance(kind, type) and (
            (module == "builtins" and name in CONTAINERS)
            or kind.__module__.partition(".")[0] in OF_DATA
            or issubclass(kind, BaseModel | enum.Enum | tuple)
            or dataclasses.is_dataclass(kind)
        ):
            return kind
        raise pickle.UnpicklingError(f"{module}.{name} is no class of data.")


def stored(value: object) -> str | None:
    """Null if it could not be read back."""
    try:
        read(text := base64.b64encode(pickle.dumps(value)).decode())
    except Exception:
        return None
    return text


def read(text: str) -> Any:
    return _DataOnly(io.BytesIO(base64.b64decode(text))).load()
