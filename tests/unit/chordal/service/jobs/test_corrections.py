from decimal import Decimal

import pytest
from pydantic import BaseModel

from chordal.service.jobs import corrections
from chordal_cluster.store.proposals import NewRequest
from chordal_schemas.errors import InputError


class Address(BaseModel):
    city: str = ""
    floor: float = 0


class Refund(BaseModel):
    to: str
    euros: float
    count: int = 1
    exact: Decimal = Decimal(1)
    note: str | None = "Sorry."
    letter: str = ""
    address: Address | None = None
    stops: list[Address] = []
    labels: dict[str, float] = {}


SHOWN = {"to": "ann", "euros": 400, "letter": "Dear Ann,\n"}
ASK = NewRequest("", "approval", "", "refund", SHOWN, parameters=Refund.model_json_schema())


def checked(text):
    return corrections.checked(ASK, corrections.parsed(text))


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ('{"euros": 12.50}', 12.5),
        ('{"euros": 0.250}', 0.25),
        ('{"euros": 1250.000}', 1250),
        ('{"euros": 1e2}', 100),
        ('{"count": 12345678901234567891}', 12345678901234567891),
        ('{"exact": 1.123456789012345678}', "1.123456789012345678"),
        ('{"note": null}', None),
        ('{"to": "1.250"}', "1.250"),
        ('{"letter": "Hello,\\n"}', "Hello,\n"),
        ('{"note": "Two\\nlines\\n"}', "Two\nlines\n"),
        ('{"labels": {"any name": 1.5}}', {"any name": 1.5}),
    ],
)
def test_what_can_be_read_one_way_is_passed_on_exactly(text, runs):
    assert list(checked(text).values()) == [runs]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"euro": 1}', 'Did you mean "euros"'),
        ('{"address": {"citty": "Oslo"}}', 'refund.address has no argument "citty"'),
        ('{"stops": [{}, {"flor": 1}]}', 'refund.stops.1 has no argument "flor"'),
        ('{"to": "bob\\n"}', "ends with a line break"),
        ('{"address": {"city": "Oslo\\r\\n"}}', "ends with a line break"),
        ('{"to": "bob\\t"}', "or a space"),
        ('{"euros": 4, "euros": 40}', "given twice"),
        ('{"euros": 1.250}', "Write 1.25 or 1250"),
        ('{"count": 1.000}', "Write 1 or 1000"),
        ('{"exact": "1.250"}', "Write 1.25 or 1250"),
        ('{"euros": 1.123456789012345678}', "more digits"),
        ('{"euros": 12345678901234567891}', "more digits"),
        ('{"euros": 1e999}', "more digits"),
        ('{"euros": NaN}', "JSON cannot"),
        ('{"to": null}', "to is wrong"),
        ('{"euros": "40"}', "euros is wrong"),
    ],
)
def test_anything_else_is_refused_with_its_cause(text, said):
    with pytest.raises(InputError, match=said):
        checked(text)
