from decimal import Decimal

import pytest
from pydantic import BaseModel

from chordal_cluster.store.call_digests import canonical


class Line(BaseModel):
    count: int = 1
    parts: list["Line"] = []


class Refund(BaseModel):
    order: str = ""
    euros: Decimal | None = None
    urgent: bool = False
    lines: list[Line] = []


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"euros": 47}, {"euros": "47.00", "order": "", "urgent": "false"}, True),
        (
            {"lines": [{"parts": [{}]}]},
            {"lines": [{"parts": [{"count": 1.0}]}], "euros": None},
            True,
        ),
        ({"euros": 47}, {"euros": 47.01}, False),
        ({"order": "7"}, {"order": "7.0"}, False),
        ({"euros": str(2**70)}, {"euros": 2**70 + 1}, False),
        ({"urgent": True}, {}, False),
        ({"lines": [{"count": 2}]}, {"lines": [{}]}, False),
    ],
)
def test_calls_are_the_same_if_the_tool_would_get_the_same(one, other, same):
    schema = Refund.model_json_schema()
    assert (canonical(one, schema) == canonical(other, schema)) == same
