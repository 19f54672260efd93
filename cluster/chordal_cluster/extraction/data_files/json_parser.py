"""Parses JSON within limits, and refuses repeated keys and numbers that are not finite."""

import json
import json.scanner
import math
import re
from typing import Any

from chordal_cluster.extraction.data_files.yaml_parser import YamlParser
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip

JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|NaN|-?Infinity|-?[0-9][-+.0-9eE]*')
LONGEST_SEARCHED = 2**18
"""In a longer text, finding a mistake's line would take many seconds."""
MANY_KEYS = 250_000
"""The scanner in C would hold up all other threads for a second, on one object of a million."""


def without_comments(text: str) -> str:
    """Every line stays where it was. Tabs go, since lines are found by reading it as YAML."""
    for extra in (r"//.*|/\*[\s\S]*?(?:\*/|\Z)|\t", r",(?=\s*[]}])"):
        pattern = rf'("(?:[^"\\\n]|\\.)*+"?)|{extra}'
        text = re.sub(pattern, lambda found: found[1] or re.sub(".", " ", found[0]), text)
    return text


def parse_json(name: str, text: str) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made: dict[str, Any] = {}
        for key, value in pairs:
            if key in made:
                if len(text) <= LONGEST_SEARCHED:
                    YamlParser(name).build(text)  # Raises, with the line.
                raise InputError(f'{name}: the key "{clip(key, 80)}" is repeated.')
            made[key] = value
        return made

    def number(written: str) -> float:
        """Python writes NaN and Infinity, and reads 1e999 as the latter."""
        if math.isfinite(value := float(written)):
            return value
        where = name
        if len(text) <= LONGEST_SEARCHED:
            start = next(t.start() for t in JSON_TOKEN.finditer(text) if t[0].startswith(written))
            where += ":" + str(text.count("\n", 0, start) + 1)
        raise InputError(f"{where}: JSON cannot hold {written:.20}. Write null, or quote it.")

    size_limits.check_json(text, name)
    decoder: Any = json.JSONDecoder(
        object_pairs_hook=mapping, parse_float=number, parse_constant=number
    )
    if text.count(":") > MANY_KEYS:
        decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        return decoder.decode(text)
    except RecursionError:
        raise InputError(
            f"{name}: nested deeper than the limit of {size_limits.NESTING}."
        ) from None
    except json.JSONDecodeError:
        raise
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
