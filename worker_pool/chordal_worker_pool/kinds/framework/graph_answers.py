"""What a person is asked for a graph's `interrupt`, and what that then returns."""

import contextlib
import json
import re
from typing import Any

from chordal_schemas import size_limits
from chordal_schemas.journal import Result
from chordal_schemas.text import as_text
from chordal_worker_pool.durable.messages import Question

NO = re.compile(r"(?i)\s*(n|no|nope|false|reject(ed)?|den(y|ied)|declined?)\b(?![-/'])")


class _No(str):
    """A person's "no" must not pass `if interrupt("Refund?"):`."""

    def __bool__(self) -> bool:
        return False


def shown(value: object) -> Any:
    return size_limits.plain(value, "An interrupt", size_limits.OUTPUT_BYTES, lenient=True)


def question(value: object) -> Question:
    return Question(as_text(shown(value)), is_for_staff=True, is_final=True)


def answer_in(result: Result) -> Any:
    """The answer's value if it is JSON, or else its text. An approval is true."""
    said = result.value or {}
    if said["verdict"] != "answered":
        return True
    with contextlib.suppress(ValueError):
        return json.loads(said["text"], parse_constant=int)
    return with_no_as_false(said["text"])


def with_no_as_false(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(with_no_as_false, value)]
    return _No(value) if isinstance(value, str) and NO.match(value) else value
