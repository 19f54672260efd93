import json
from datetime import date
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.tools import ToolDefinition

from chordal_cluster.models.replies import declared_types, exact_numbers, loose_json, reply_repair

LONG = "1.123456789012345678"


class Line(BaseModel):
    price: Decimal
    parts: list["Line"] = []


class Loose(BaseModel):
    model_config = ConfigDict(extra="allow")
    note: str = ""


def read(text, kind):
    return declared_types.read(loose_json.parse(text), TypeAdapter(kind).json_schema())


def arguments(raw, schema, parameter=None):
    metadata = {declared_types.ONLY_PARAMETER: parameter}
    tool = ToolDefinition(name="t", parameters_json_schema=schema, metadata=metadata)
    reply_repair.repair(response := ModelResponse([ToolCallPart("t", raw)]), [tool], set())
    return response.tool_calls[0].args


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (Decimal, LONG, LONG),
        (Decimal, "1e-400", "1e-400"),
        (Decimal, "19.9", 19.9),
        (float, LONG, float(LONG)),
        (int, "12345678901234567891.0", 12345678901234567891),
        (Decimal | None, LONG, LONG),
        (dict[str, list[Decimal]], f'{{"a": "[{LONG}]"}}', {"a": [LONG]}),
        (tuple[float, Decimal], f"[{LONG}, {LONG}]", [float(LONG), LONG]),
        (Line, f'{{"parts": [{{"price": {LONG}}}]}}', {"parts": [{"price": LONG}]}),
    ],
)
def test_a_number_keeps_its_digits_wherever_its_type_can_hold_them(kind, text, expected):
    assert read(text, kind) == expected


@pytest.mark.parametrize("kind", [str, str | list[int], Any])
def test_json_in_a_string_stays_text_where_text_is_taken(kind):
    assert read('["[1]"]', list[kind]) == ["[1]"]


@pytest.mark.parametrize("name", ["line", "arguments"])
@pytest.mark.parametrize("encode", [dict, json.dumps, lambda v: json.dumps(json.dumps(v))])
def test_arguments_that_are_wrapped_in_one_name_are_taken_out(name, encode):
    schema = {"properties": {"price": {"type": "number"}}, "required": ["price"]}
    assert arguments(json.dumps({name: encode({"price": 2})}), schema, "line") == {"price": 2}


def test_a_tool_that_takes_any_field_loses_only_its_own_parameters_name():
    schema, inner = Loose.model_json_schema(), {"note": "a"}
    assert arguments({"loose": json.dumps(inner)}, schema, "loose") == inner
    assert arguments({"other": inner}, schema, "loose") == {"other": inner}
    assert arguments({"note": json.dumps(inner)}, schema, "note") == {"note": json.dumps(inner)}


def test_arguments_that_are_nested_too_deeply_keep_their_text():
    raw = '{"deep": ' + "[" * 150 + "]" * 150 + "}"
    assert raw in arguments(raw, {})


def test_two_calls_whose_numbers_round_alike_each_get_their_own_digits_back():
    numbers = [LONG, LONG[:-1] + "9"]
    body = "".join(f'data: {{"functionCall": {{"args": {{"n": {n}}}}}}}\r\n\r\n' for n in numbers)
    response = ModelResponse([ToolCallPart("t", {"n": float(n)}) for n in numbers])
    exact_numbers.restore(response, body.encode())
    assert [call.args["n"].digits for call in response.tool_calls] == numbers


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        (date, "March 14th, 2026", "2026-03-14"),
        (date | None, "4.5.2026", "2026-05-04"),
        (list[date], ["14/3/26", "4/5/26"], ["2026-03-14", "4/5/26"]),
        (date | str, "14 March 2026", "14 March 2026"),
        (str, "14 March 2026", "14 March 2026"),
    ],
)
def test_only_what_must_be_a_date_and_can_be_one_day_is_respelt(kind, written, read):
    assert declared_types.output(written, TypeAdapter(kind).json_schema()) == read
