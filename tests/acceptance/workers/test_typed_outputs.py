"""A function that returns its `output` model has its value kept, however the model is written."""

import json

import pytest

from harness.model import subtask

EXPECTED = {
    "Renamed": {"totalCents": 7},
    "Defaulted": {"totalCents": 7},
    "Aliased": {"Total": 7},
    "ReadAs": {"total": 7},
    "Camel": {"totalCents": 7},
    "Computed": {"total": 7, "double": 14},
    "Excluded": {"total": 7},
    "Serialized": {"total": "7 cents"},
    "Scaled": {"total": 700},
    "Split": {"tags": ["a", "b"]},
    "Holder": {"inner": [{"totalCents": 7}]},
    "Many": [{"totalCents": 7}],
}


def worker(name, **more):
    return {"function": "tools.py:make", "output": f"tools.py:{name}", "tries": 1, **more}


WORKERS = {name: worker(name) for name in [*EXPECTED, "Positive"]}
WORKERS["apart"] = worker("Renamed", process=True)
WORKERS["once"] = worker("Renamed", repeatable=False)
WORKERS["program"] = {
    "command": ["echo", '{"rate": 1.123456789012345678}'],
    "output": "tools.py:Rate",
}
TEAM = json.dumps({"name": "typed", "supervisor": {"merge": "collect"}, "workers": WORKERS})
CODE = """
from decimal import Decimal
from typing import Annotated
from pydantic import *
from pydantic.alias_generators import to_camel

class Renamed(BaseModel):
    total: int = Field(serialization_alias="totalCents")

class Defaulted(BaseModel):
    total: int = Field(0, serialization_alias="totalCents")

class Aliased(BaseModel):
    total: int = Field(alias="Total")

class ReadAs(BaseModel):
    total: int = Field(0, validation_alias=AliasPath("sums", 0))

class Camel(BaseModel, alias_generator=AliasGenerator(serialization_alias=to_camel)):
    total_cents: int

class Computed(BaseModel, extra="forbid"):
    total: int

    @computed_field
    def double(self) -> int:
        return 2 * self.total

class Excluded(BaseModel):
    total: int
    private: str = Field(exclude=True)

class Serialized(BaseModel):
    total: Annotated[int, PlainSerializer(lambda cents: f"{cents} cents")]

class Scaled(BaseModel):
    total: Annotated[int, AfterValidator(lambda euros: 100 * euros)]

class Split(BaseModel):
    tags: Annotated[list[str], BeforeValidator(lambda text: text.split(","))]

class Holder(BaseModel):
    inner: list[Defaulted]

class Positive(BaseModel):
    total: int = Field(1, gt=0, serialization_alias="totalCents")

class Rate(BaseModel):
    rate: Decimal

Many = list[Defaulted]
GIVEN = dict(total=7, Total=7, sums=[7], total_cents=7, private="x", tags="a,b")

def make(assignment):
    mark("made", assignment.input)
    match assignment.input:
        case "Holder": return {"inner": [Defaulted(total=7)]}
        case "Many": return [Defaulted(total=7)]
        case "Computed": return Computed(total=7)
        case "Positive": return Positive().model_copy(update={"total": -1})
    return globals()[assignment.input](**GIVEN)
"""


def run(running, worker, kind=None):
    return running.run(plan=[subtask("a", worker, input=kind or worker)])


@pytest.mark.parametrize("kind", EXPECTED)
def test_the_output_is_what_the_model_itself_writes(running, kind):
    assert run(running, kind).subtasks[0].output == EXPECTED[kind]


def test_that_holds_in_a_process_of_its_own(running):
    assert run(running, "apart", "Renamed").subtasks[0].output == EXPECTED["Renamed"]


def test_that_holds_when_an_effect_is_replayed(running):
    fork = running.wait(running.client.fork(run(running, "once", "Renamed").id, redo=["a"]).id)
    assert (fork.answer, running.marks("made")) == ([EXPECTED["Renamed"]], ["Renamed"])


def test_an_instance_that_was_changed_to_break_its_rules_is_refused(running):
    assert "total: Input should be greater than 0" in run(running, "Positive").subtasks[0].error


def test_a_programs_long_number_reaches_a_decimal_whole(running):
    assert run(running, "program").answer == [{"rate": "1.123456789012345678"}]
