"""Calls as chat templates write them, when a server passes them on as text."""

from decimal import Decimal

import pytest
from pydantic import TypeAdapter
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.tools import ToolDefinition

from chordal_cluster.models.replies import reply_repair

FIELDS = {"room": {"type": "string"}, "nights": {"type": "integer"}}
TOOLS = [
    ToolDefinition(name="book", parameters_json_schema={"properties": FIELDS}),
    ToolDefinition(name="rooms", parameters_json_schema={"properties": {}}),
]
ARGS = '{"room": "12", "nights": 2}'
JSON = f'{{"name": "book", "arguments": {ARGS}}}'
QWEN = (
    "<function=book>\n<parameter=room>\n12\n</parameter>\n"
    "<parameter=nights>\n2\n</parameter>\n</function>"
)
INVOKE = (
    '<invoke name="book">\n<parameter name="room">12</parameter>\n'
    '<parameter name="nights">2</parameter>\n</invoke>'
)
PYTHON = 'book(room="12", nights=2)'


def deepseek(text):
    return text.replace("|", "\uff5c").replace("~", "\u2581")


def prefixed(prefix):
    return INVOKE.replace("<", f"<{prefix}").replace(f"<{prefix}/", f"</{prefix}")


READ = {
    "hermes": f"<tool_call>\n{JSON}\n</tool_call>",
    "qwen3-coder": f"<tool_call>\n{QWEN}\n</tool_call>",
    "qwen3-coder, bare": QWEN,
    "seed-oss": f"<seed:tool_call>{QWEN}</seed:tool_call>",
    "llama 3": '<|python_tag|>{"type": "function", "name": "book", "parameters": ' + ARGS + "}",
    "llama 3, bare": JSON.replace("arguments", "parameters"),
    "functionary 3.1": f"<function=book>{ARGS}</function>",
    "function name": f'<function name="book">{ARGS}</function>',
    "mistral nemo": f"[TOOL_CALLS][{JSON}]",
    "mistral 11": f"[TOOL_CALLS]book{ARGS}",
    "mistral 13": f"[TOOL_CALLS]book[ARGS]{ARGS}",
    "deepseek 3": deepseek(
        "<|tool~calls~begin|><|tool~call~begin|>function<|tool~sep|>book\n"
        f"```json\n{ARGS}\n```<|tool~call~end|><|tool~calls~end|>"
    ),
    "deepseek 3.1": deepseek(f"<|tool~call~begin|>book<|tool~sep|>{ARGS}<|tool~call~end|>"),
    "deepseek 3.2": deepseek(
        f"<|DSML|function_calls>{prefixed('|DSML|')}</|DSML|function_calls>"
    ).replace('"room"', '"room" string="true"'),
    "kimi k2": (
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.book:0"
        f"<|tool_call_argument_begin|>{ARGS}<|tool_call_end|><|tool_calls_section_end|>"
    ),
    "glm": (
        "<tool_call>book\n<arg_key>room</arg_key>\n<arg_value>12</arg_value>\n"
        "<arg_key>nights</arg_key><arg_value>2</arg_value></tool_call>"
    ),
    "harmony": f"<|channel|>commentary to=functions.book <|constrain|>json<|message|>{ARGS}",
    "harmony, role": (
        f"<|start|>assistant to=functions.book<|channel|>commentary json<|message|>{ARGS}<|call|>"
    ),
    "granite 3": f"<|tool_call|>[{JSON}]",
    "granite 20b": f"<function_call> {JSON}",
    "phi 4": f"functools[{JSON}]",
    "minimax m2": f"<minimax:tool_call>\n{INVOKE}\n</minimax:tool_call>",
    "invoke": f"<function_calls>\n{INVOKE}\n</function_calls>",
    "step 3": f"<|tool_call_begin|>function<|tool_sep|>{prefixed('steptml:')}<|tool_call_end|>",
    "lm studio": f"[TOOL_REQUEST]{JSON}[END_TOOL_REQUEST]",
    "nemotron": f"<TOOLCALL>[{JSON}]</TOOLCALL>",
    "internlm": f"<|action_start|><|plugin|>{JSON}<|action_end|>",
    "longcat": f"<longcat_tool_call>{JSON}</longcat_tool_call>",
    "arguments first": f'<tool_call>{{"arguments": {ARGS}, "name": "book"}}</tool_call>',
    "xlam": f"[{JSON}]",
}
SENT_BACK = {
    "pythonic": f"[{PYTHON}, rooms()]",
    "pythonic, bare": PYTHON,
    "no arguments": "rooms()",
    "llama 4": f"<|python_start|>[{PYTHON}]<|python_end|>",
    "llama built-in": '<|python_tag|>book.call(room="12")',
    "lfm2": f"<|tool_call_start|>[{PYTHON}]<|tool_call_end|>",
    "olmo 3": f"<function_calls>{PYTHON}\nrooms()</function_calls>",
    "gemma 3": f"```tool_code\nprint(default_api.{PYTHON})\n```",
    "functiongemma": "<start_function_call>call:book{room:<escape>12<escape>}<end_function_call>",
    "gemma 4": '<|tool_call>call:book{room:<|"|>12<|"|>,nights:2}<tool_call|>',
    "gemma 4, no tokens": "call:book{room:12,nights:2}",
    "kimi k2, no tokens": f"functions.book:0{ARGS}",
    "harmony, no tokens": f"assistantcommentary to=functions.book json{ARGS}",
    "harmony, thinking": (
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
        f"<|channel|>commentary to=functions.book<|message|>{ARGS}"
    ),
    "kimi k3": '<|open|>call tool="book" index="1"<|sep|><|open|>argument key="room"<|sep|>12',
    "cohere": (
        '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "book", "parameters": '
        f"{ARGS}}}]<|END_ACTION|>"
    ),
    "apertus": f'<|tools_prefix|>[{{"book": {ARGS}}}]<|tools_suffix|>',
    "functionary 3.2": f">>>book\n{ARGS}",
    "functionary 3.2, first": f"book\n{ARGS}",
    "llama.cpp's generic": f'{{"tool_call": {JSON}}}',
    "response tags": f"<response>{JSON}</response>",
    "react": f"Thought: It is free.\nAction: book\nAction Input: {ARGS}",
    "tool and args": f'{{"tool": "book", "args": {ARGS}}}',
    "flat": '{"tool": "book", "room": "12"}',
    "python's dict": JSON.replace('"', "'"),
    "yaml": "tool: book\nroom: 12",
    "tags": "<book>\n<room>12</room>\n</book>",
    "name tag": "<use_tool><tool_name>book</tool_name><room>12</room></use_tool>",
    "attributes": '<do what="book" room="12"/>',
    "brackets": "[[book room=12]]",
    "made up": f"<<<book>>>{ARGS}",
    "made up, with words": "CALL book WITH room=12",
    "made up, not ascii": "⟦call book⟧",
    "cut short": "<function=book><parameter=room>12</parameter><parameter=nights>2",
    "never closed": "<function=book><parameter=room>12<parameter=nights>2</parameter></function>",
    "broken json": f"<tool_call>{JSON[:-4]}",
    "prose in a value": "<function=book><parameter=room>the [big] one.\nOr 12</function>",
}
MARKUP = [
    *("hermes", "qwen3-coder", "qwen3-coder, bare", "seed-oss", "llama 3", "functionary 3.1"),
    *("mistral nemo", "mistral 11", "mistral 13", "deepseek 3", "deepseek 3.1", "deepseek 3.2"),
    *("kimi k2", "glm", "harmony", "granite 3", "minimax m2", "invoke", "lm studio", "nemotron"),
    *("internlm", "llama 4", "lfm2", "olmo 3", "gemma 3", "gemma 4", "cohere", "apertus"),
    *("cut short", "broken json"),
]
AROUND = [
    "Room 12 is free.\n\n{}",
    "It is free. {}",
    "{} is how a call looks.",
    "Good.\n{}\nDone.",
    "As in your example:\n{}",
]
DOUBTFUL = [
    f"Here is the call:\n\n```json\n{JSON}\n```",
    f"```json\n{JSON}\n```\nThis will book room 12.",
    f"I will book that room for you.book{ARGS}",
    f'Action: ```json\n[{{"tool_name": "book", "parameters": {ARGS}}}]\n```',
    f'{{"name": "book", "description": "Books.", "parameters": {ARGS}}}',
    '{"name": "rooms"}',
    f"{JSON}\n{JSON[:-1]}",
    JSON[:-1],
    f'[{{"book": {ARGS}}}]',
    JSON.replace("book", "reserve"),
    f"`{JSON}`",
    f"```python\n{PYTHON}\n```",
    f"Let me call {PYTHON} and see.",
    f"I called {PYTHON}, and it worked.",
    f"{PYTHON} -> booked (room 12)",
    "Done.\n- **Tool:** book\n- **Input:** room 12",
    "```yaml\nname: book\non:\n  workflow_dispatch:\n    inputs: {}\n```",
    '--- a/x.py\n+++ b/x.py\n-x = book("a")\n+x = book("b")',
    f'Traceback:\n  File "a.py", line 3\n    {PYTHON}\nTypeError: bad room',
    "Use <function=book> and <parameter=room> tags.",
    "<function=book> is how Qwen starts a call.",
    f'The log has "<tool_call>{JSON}</tool_call>".',
    f"Write `{QWEN.replace(chr(10), '')}`",
    f"So:\n~~~\n{QWEN}\n~~~",
    f"A call looks so:\n\n> <tool_call>{JSON}</tool_call>",
    '{"found": "<function=book><parameter=room>12</parameter></function>"}',
]
ANSWERS = [
    "I used book to reserve room 12.",
    "book",
    "The book tool takes room: a string, and nights: a number.",
    "Which tool? book",
    "**book** room: 12",
    "book (room: 12)",
    "<h1>book</h1>\n<p>Your room is ready.</p>",
    '<a class="call-to-action">book now</a>',
    "<book><title>Emma</title></book>",
    "<plugin>\n<groupId>org.example</groupId>\n</plugin>",
    "fn calls() -> Vec<ToolCall> {\n}",
    "Qwen puts calls in <tool_call> tags.",
    '```go\nw.book([]byte("ok"))\n```',
    "The call is missing.\n\n    hotel.rooms();\n\nAdd it.",
    'm = re.book("a+", text)',
]


def repaired(text, schema=None):
    reply_repair.repair(response := ModelResponse([TextPart(text)]), TOOLS, set(), schema)
    return response.text, [(call.tool_name, call.args) for call in response.tool_calls]


def is_sent_back(text):
    kept, calls = repaired(text)
    return kept == text and [args for _, args in calls] == [reply_repair.UNREADABLE]


def is_doubted(text):
    return repaired(text) == (text, []) and reply_repair.may_be_call(text, TOOLS, None)


@pytest.mark.parametrize("dialect", READ)
def test_a_reply_that_is_only_a_call_is_read_with_its_types(dialect):
    assert repaired(READ[dialect]) == (None, [("book", {"room": "12", "nights": 2})])


@pytest.mark.parametrize("dialect", SENT_BACK)
def test_any_other_call_is_sent_back_and_keeps_its_text(dialect):
    assert is_sent_back(SENT_BACK[dialect]) or is_doubted(SENT_BACK[dialect])


@pytest.mark.parametrize("call", [JSON, f"<tool_call>\n{JSON}\n</tool_call>", QWEN])
@pytest.mark.parametrize(
    "after", ["\nOne moment.", "\n\nRoom 12 is booked.\nEnjoy!", "\n<tool_call>"]
)
def test_a_call_that_prose_follows_is_run(call, after):
    assert repaired(call + after)[1] == [("book", {"room": "12", "nights": 2})]


def test_a_call_that_rests_on_a_made_up_result_is_not_run():
    call = f"<tool_call>{JSON}</tool_call>"
    assert is_sent_back(f"{call}\nIt returned 12.\n{call}")


@pytest.mark.parametrize("dialect", READ | SENT_BACK)
@pytest.mark.parametrize("around", AROUND)
def test_a_call_with_prose_around_it_is_sent_back(dialect, around):
    text = around.format((READ | SENT_BACK)[dialect])
    assert is_sent_back(text) or (dialect not in MARKUP and is_doubted(text))


@pytest.mark.parametrize(
    "text",
    [
        PYTHON,
        f"[{PYTHON}, rooms()]",
        f"book{ARGS}",
        f"```python\nnights = 2\n{QWEN}",
        f"Let me call <tool_call>{JSON}</tool_call> and see.",
        "Here goes.\n<function=reserve><parameter=room>12</parameter></function>",
        f'Booking.\n<tool_call>\n{{"arguments": {ARGS}, "name": "Book"}}\n</tool_call>',
        f"I will book.[TOOL_CALLS]book_room[ARGS]{ARGS}",
        "Now.\n<tool_call>book_room\n<arg_key>room</arg_key><arg_value>12</arg_value></tool_call>",
    ],
)
def test_a_bare_call_or_markup_that_names_any_tool_is_never_an_answer(text):
    assert is_sent_back(text)


@pytest.mark.parametrize("dialect", [d for d, t in (READ | SENT_BACK).items() if "```" not in t])
def test_a_call_that_is_quoted_is_only_doubted(dialect):
    assert is_doubted(f"It looks like this:\n```\n{(READ | SENT_BACK)[dialect]}\n```")


@pytest.mark.parametrize("text", DOUBTFUL)
def test_what_may_be_a_call_or_an_answer_is_doubted(text):
    assert is_doubted(text)


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_that_names_a_tool_stays_an_answer(text):
    assert repaired(text) == (text, [])
    assert not is_doubted(text)


def test_an_output_that_has_the_fields_of_a_call_stays_an_answer():
    schema = {"properties": {"name": {}, "arguments": {}}}
    assert repaired(JSON, schema) == (JSON, [])
    assert not reply_repair.may_be_call(JSON, TOOLS, schema)


@pytest.mark.parametrize("word", ["null", "None"])
def test_a_tagged_null_is_none_unless_it_can_only_be_text(word):
    kinds = {"guest": str | None, "price": Decimal | None, "note": str}
    fields = {name: TypeAdapter(kind).json_schema() for name, kind in kinds.items()}
    tools = [ToolDefinition(name="book", parameters_json_schema={"properties": fields})]
    values = "".join(f"<parameter={name}>\n{word}\n</parameter>" for name in kinds)
    said_to_be_text = f'<parameter name="guest" string="true">{word}</parameter>'
    text = "".join(f"<function=book>{each}</function>" for each in (values, said_to_be_text))
    reply_repair.repair(response := ModelResponse([TextPart(text)]), tools, set())
    assert [call.args for call in response.tool_calls] == [
        {"guest": None, "price": None, "note": word},
        {"guest": word},
    ]


def test_several_calls_are_read_and_markup_in_a_value_is_text():
    inner = JSON.replace("12", "</tool_call>")
    _, calls = repaired(f"<tool_call>{inner}</tool_call>\n<function=rooms></function>")
    assert calls == [("book", {"room": "</tool_call>", "nights": 2}), ("rooms", {})]


@pytest.mark.parametrize(
    "piece", ["<function=x", "<tool_call>", " ", "`", "```", "<", "{", "<parameter=room>", "book "]
)
@pytest.mark.parametrize("start", ["", "```", "<function=book>"])
def test_a_call_is_found_after_a_long_run_of_anything(start, piece):
    """In quadratic time, each of these would take minutes."""
    text = f"{start}{piece * (300_000 // len(piece))}x"
    text += "```" * (text.count("```") % 2)
    assert is_sent_back(f"{text}\n{QWEN}")
    assert reply_repair.may_be_call(f"{text}\n{PYTHON}", TOOLS, None)
