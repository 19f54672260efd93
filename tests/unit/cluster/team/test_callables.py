import datetime
import enum
import inspect
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, NewType, TypedDict

import pytest
from pydantic import AfterValidator, BaseModel, Field

from chordal_cluster.team.callables import may_run_team_code


class Order(BaseModel):
    number: int


class Line(TypedDict):
    order: Order


class Amount(Decimal): ...


Method = enum.Enum("Method", "card cash")
Checked = Annotated[int, AfterValidator(abs)]
STANDARD = [inspect.Parameter.empty, Any, Decimal, datetime.date | None, Literal["a", 1]]
STANDARD += [dict[str, list[int]], tuple[int, ...], Sequence[str]]
OWN = [Order, Line, Amount, Method, Checked, Literal[Method.card], NewType("Id", Checked)]


def runs_code(kind, **more):
    made = inspect.Parameter("x", inspect.Parameter.KEYWORD_ONLY, annotation=kind, **more)
    return may_run_team_code(made)


@pytest.mark.parametrize("kind", STANDARD, ids=str)
def test_a_standard_type_runs_no_team_code_unless_its_default_does(kind):
    assert not runs_code(kind) and not runs_code(kind, default=None)
    assert runs_code(kind, default=Field(default_factory=list))


@pytest.mark.parametrize("kind", OWN, ids=range(len(OWN)))
def test_a_teams_own_type_is_found_however_deep(kind):
    assert all(map(runs_code, [kind, kind | None, dict[str, list[kind]]]))
