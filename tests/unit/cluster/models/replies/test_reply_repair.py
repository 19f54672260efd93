import pytest
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.tools import ToolDefinition

from chordal_cluster.models.replies import reply_repair

NESTED = {"type": "object", "properties": {"xs": {"type": "array"}}}
TOOL = ToolDefinition(name="pay", parameters_json_schema={"properties": {"a": NESTED}})
PAY = '{"name": "pay", "arguments": {"to": "a"}}'


def read(text):
    reply_repair.repair(response := ModelResponse([TextPart(text)]), [TOOL], set())
    return [(call.tool_name, call.args) for call in response.tool_calls] or response.text


@pytest.mark.parametrize(
    "text",
    [
        'Strip the "</think>" tag from each reply.',
        "It ends with </think> and goes on.",
        "Like so:\n```\nhm\n</think>\n```",
        "<tool_call> is the tag that Qwen uses for calls.",
        f"It wrote `<tool_call>{PAY}</tool_call>`, which is wrong.",
        '{"name": "pay"}',
    ],
)
def test_an_answer_that_names_markup_stays_whole(text):
    assert read(text) == text


@pytest.mark.parametrize(
    "text",
    [
        f"I will pay.<tool_call>{PAY}</tool_call>",
        f"I will pay.\n[TOOL_CALLS][{PAY}]",
        f"<tool_call>{PAY}</tool_call> is the form.",
        '[pay(to="a")]',
    ],
)
def test_what_is_meant_as_a_call_but_is_not_plainly_one_is_sent_back(text):
    assert read(text) == [("pay", "[unreadable]")]


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (f'{{"tool_calls": [{{"type": "function", "function": {PAY}}}]}}', {"to": "a"}),
        (f"<think>One.</think><think>Two.</think>{PAY}", {"to": "a"}),
        (f"<tool_call>{PAY}</tool_call>".replace('"a"', '"a</think>"'), {"to": "a</think>"}),
        ('{"name": "pay", "arguments": {"a": {"xs": "[1]"}}}', {"a": {"xs": [1]}}),
    ],
)
def test_a_plain_call_is_read(text, arguments):
    assert read(text) == [("pay", arguments)]
