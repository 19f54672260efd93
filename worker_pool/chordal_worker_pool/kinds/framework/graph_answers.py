"""What a person is asked for a graph's `interrupt`, and what that then returns."""

import contextlib
import json
import re
import sys
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.types import interrupt

from chordal_schemas import size_limits
from chordal_schemas.journal import Result
from chordal_schemas.text import as_text, clip
from chordal_worker_pool.durable.messages import Question

NO_WORD = r"no|nope|false|reject(ed)?|den(y|ied)|declined?|refused?|cancel|stop|abort"
NO = re.compile(rf"(?i)\W*(n|{NO_WORD})(,? thanks?( you)?)?\W*")
MAY_BE_NO = re.compile(rf"(?i)\b({NO_WORD}|not|never|nah|wait|hold|later|dont)\b|n['\u2019]t\b")
LIBRARIES = re.compile(r"lang(graph|chain|smith)|pydantic|openai|anthropic|chordal")
YES_OR_NO = 'The graph takes the answer "{}" as a yes or a no. Approve for yes, or reject for no.'
IN_DOUBT = "chordal_yes_or_no"


class Answer(str):
    """A person's "Do not pay" must not pass `if interrupt("Pay?"):`, as other text would."""

    def __bool__(self) -> bool:
        if not len(self) or NO.fullmatch(self):
            return False
        asker = sys._getframe(1).f_globals.get("__name__", "")
        is_library = LIBRARIES.match(asker) or asker.partition(".")[0] in sys.stdlib_module_names
        if is_library or not MAY_BE_NO.search(self) or not var_child_runnable_config.get():
            return True
        return interrupt({IN_DOUBT: clip(str(self), 500)}) is True

    def strip(self, chars: str | None = None, /) -> "Answer":
        return Answer(super().strip(chars))

    def lower(self) -> "Answer":
        return Answer(super().lower())


def calls_in(value: object) -> list[Any]:
    """Those that an interrupt of `HumanInTheLoopMiddleware` asks about."""
    is_review = isinstance(value, dict) and {"action_requests", "review_configs"} <= value.keys()
    return value["action_requests"] if is_review else []  # type: ignore[index]


def shown(value: object) -> Any:
    return size_limits.plain(value, "An interrupt", size_limits.OUTPUT_BYTES, lenient=True)


def question(value: object) -> Question:
    if isinstance(value, dict) and IN_DOUBT in value:
        return Question(YES_OR_NO.format(value[IN_DOUBT]), "approval")
    return Question(as_text(shown(value)), is_for_staff=True, is_final=True)


def answer_in(result: Result) -> Any:
    """The answer's value if it is JSON, or else its text. An approval is true."""
    said = result.value or {}
    if said["verdict"] != "answered":
        return said["verdict"] == "approved"
    with contextlib.suppress(ValueError):
        return json.loads(said["text"], parse_constant=int)
    return Answer(said["text"])
