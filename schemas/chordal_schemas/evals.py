"""An eval's cases, as a cases file gives them, and its results."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from chordal_schemas.job import Usage
from chordal_schemas.records import Record, StrictRecord, YamlRecord
from chordal_schemas.submission import PastCall
from chordal_schemas.team.spec import Command

Status = Literal["passed", "failed", "error", "not_run"]
"""With `error`, the provider or the grading failed, so nothing is known of the answer."""


def _text(value: object) -> object:
    if type(value) is float:
        raise ValueError("has a decimal number, which loses its last zeros. Put it in quotes.")
    if isinstance(value, str) and not value.strip():
        raise ValueError("is blank. Fill it in, or remove it.")
    return str(value) if type(value) is int else value


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}.") from None
    return text


def _policy(value: object) -> object:
    if isinstance(value, dict) and (answer := value.get("answer")) not in (None, ""):
        rest = {name: each for name, each in value.items() if name != "answer"}
        if rest in ({}, {"approvals": "approve"}, {"approvals": "reject"}):
            return rest | {"answer": str(answer)}
    if value not in ("approve", "reject", None):
        raise ValueError("should be approve, reject or {answer: TEXT}.")
    return value


Text = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
Texts = Annotated[list[Text], BeforeValidator(_one_or_many)]


class Expect(StrictRecord):
    state: Literal["done", "failed", "waiting", "paused"] = "done"
    contains: Texts = Field(default_factory=list)
    equals: Any = None
    matches: Annotated[Text, AfterValidator(_pattern)] | None = None
    tools: Texts = Field(default_factory=list)
    not_tools: Texts = Field(default_factory=list)
    check: Command | None = None
    judge: Text | None = None
    function: Text | None = None

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        given = sorted(self.model_fields_set - {"state"})
        is_blank = "equals" not in given and not any(getattr(self, name) for name in given)
        if given and is_blank and self.state == "done":
            raise ValueError(f"has a blank `{given[0]}`, so any answer would pass. Fill it in.")
        return self


class Case(YamlRecord):
    name: Text
    goal: str = ""
    input: Any = None
    context: dict[str, Any] | None = None
    plan: Any = None
    workspace: str | None = None
    ref: str | None = None
    requests: Annotated[Any, BeforeValidator(_policy)] = None
    expect: Expect = Field(default_factory=Expect)
    replay: list[PastCall] = Field(default_factory=list)
    data: Any = None
    """For the case's own `function`."""

    @property
    def approvals(self) -> str | None:
        policy: str | dict[str, str] | None = self.requests
        return policy.get("approvals") if isinstance(policy, dict) else policy


class Cases(StrictRecord):
    cases: list[Case] = Field(min_length=1, max_length=10_000)


class Run(Record):
    """One case, run once by one variant."""

    name: str
    job: str | None = None
    passed: bool | None = None
    """Null unless it was graded."""
    status: Status = "not_run"
    failures: list[str] = Field(default_factory=list)
    error: str | None = None
    """Why it was not graded."""
    verdict: str | None = None
    """The judge's reason. A model wrote it."""
    score: float | None = None
    usage: Usage = Field(default_factory=Usage)
    judge_usage: Usage = Field(default_factory=Usage)
    seconds: float = 0


class Variant(Record):
    name: str
    runs: int
    """Those that were graded."""
    passed: int
    interval: tuple[float, float]
    """Wilson's 95% interval of the pass rate."""
    not_run: int
    errors: int
    usage: Usage
    judge_usage: Usage
    seconds: float
    """The median of a graded run."""
    cases: list[Run]

    @property
    def rate(self) -> float | None:
        return self.passed / self.runs if self.runs else None


class Difference(Record):
    """Between two variants, on the cases that both had graded."""

    variants: tuple[str, str]
    first_better: list[str]
    second_better: list[str]
    p_value: float
    """Of a two-sided sign test on those cases."""
    significant: bool


class EvalResult(Record):
    variants: list[Variant]
    differences: list[Difference]
    notes: list[str]

    @property
    def complete(self) -> bool:
        return not any(each.not_run or each.errors for each in self.variants)
