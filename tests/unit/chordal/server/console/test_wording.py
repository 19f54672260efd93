import pytest

from chordal.server.console import wording
from chordal_schemas.job import Request


def call(tool, arguments, parameters=None):
    given = {"kind": "approval", "subtask": "a", "worker": "payer", "parameters": parameters}
    return Request.model_construct(tool=tool, arguments=arguments, **given)


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("refund", {"order_id": "A-1", "euros": 40}, "Refund €40 for order A-1?"),
        ("pay", {"amount_usd": 7.5, "to": "Wire Depot"}, "Pay $7.50 to Wire Depot?"),
        ("mcp__shop__sendInvoice", {}, "Send invoice?"),
        # These may not be euros, or not the amount that is paid.
        ("pay", {"amount": 4000}, "Pay with amount 4000?"),
        ("pay", {"eur_cents": 4000}, "Pay with eur cents 4000?"),
        ("swap", {"euros": 1, "usd": 2}, "Swap with euros 1, usd 2?"),
        # The form shows these whole.
        ("mail", {"body": "x" * 41, "to": "a\u202eb", "cc": " a"}, "Mail?"),
    ],
)
def test_a_call_reads_as_a_sentence_that_claims_no_more_than_its_arguments(tool, arguments, said):
    assert "".join(text for text, _ in wording.sentence(call(tool, arguments))) == said


def test_amounts_in_other_currencies_are_not_added_up():
    calls = [call("pay", {"amount": 5, "currency": each, "order": 7}) for each in ("EUR", "JPY")]
    assert [*map(wording.amounts, calls)] == [
        {"Pay, amount (EUR)": "5"},
        {"Pay, amount (JPY)": "5"},
    ]


@pytest.mark.parametrize(
    ("schema", "value", "control", "choices"),
    [
        ({"type": "string"}, "7", "text", []),
        ({"type": "integer"}, 7, "number", []),
        ({"type": "boolean"}, False, "choice", [True, False]),
        ({"anyOf": [{"$ref": "#/$defs/Way"}, {"type": "null"}]}, None, "choice", ["a", "b", None]),
        ({"anyOf": [{"$ref": "#/$defs/Way"}, {"type": "string"}]}, "a", "text", []),
        ({"type": "array"}, [1], "json", []),
        ({}, 1.5, "number", []),
    ],
)
def test_the_form_is_made_from_the_schema(schema, value, control, choices):
    ways = {"Way": {"type": "string", "enum": ["a", "b"]}}
    [field] = wording.fields(call("t", {"x": value}, {"properties": {"x": schema}, "$defs": ways}))
    assert (field.control, field.choices) == (control, choices)
