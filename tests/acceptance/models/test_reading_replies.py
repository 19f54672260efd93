"""What a model wrote is read as it was meant, or sent back. It is never lost."""

import json

import pytest

from harness.model import Raw, call, delegate, finish, steps, subtask
from harness.providers import formats
from harness.providers.formats import Call, Reply

MODELS = {
    "chat": "openai-chat:scripted",
    "responses": "openai:gpt-6.1-sol",
    "claude": "anthropic:claude-sonnet-5-5",
    "gemini": "google:gemini-3.8-flash",
}
TOOLS = ["tools.py:book", "tools.py:order", "Write"]
WORKERS = {name: {"model": name, "tools": TOOLS, "tries": 1} for name in MODELS}
WORKERS["careful"] = {"tools": [{"use": "tools.py:order", "approval": True, "process": True}]}
WORKERS["typed"] = {"output": "tools.py:Order", "tries": 1}
WORKERS["team"] = {"team": "team.yaml", "output": "tools.py:Order"}
TEAM = json.dumps(
    {
        "name": "reading",
        "models": {n: {"name": model, "base_url": "MODEL_URL"} for n, model in MODELS.items()},
        "workers": WORKERS,
    }
)
CODE = """
from decimal import Decimal
from pydantic import BaseModel, Field

class Order(BaseModel):
    price: Decimal
    note: str = Field("", serialization_alias="remark")

def book(room: str, nights: int = 1) -> str:
    mark("book", f"{room!r} {nights!r}")
    return "Booked."

def order(wanted: Order) -> str:
    mark("order", f"{wanted.price} {wanted.note}".strip())
    return "Ordered."
"""
LONG = "1.123456789012345678"
BOOK = "<function=book><parameter=room>12</parameter><parameter=nights>2</parameter></function>"


def submit(running, worker="chat"):
    return running.submit(plan=[subtask("a", worker)])


@pytest.fixture(autouse=True)
def _the_supervisor_passes_results_on(model):
    model.supervisor = lambda asked: finish("", include=["*"])


def one(running, worker="chat"):
    return running.run(plan=[subtask("a", worker)]).subtasks[0]


@pytest.mark.parametrize("worker", MODELS)
def test_a_call_after_prose_is_sent_back_and_runs_once_it_stands_alone(running, model, worker):
    model.worker = steps(f"Room 12 is free.\n{BOOK}", BOOK, "Done.")
    job = running.run(plan=[subtask("a", worker)])
    assert job.subtasks[0].output == "Done."
    assert running.marks("book") == ["'12' 2"]
    assert "Room 12 is free." in running.client.report(job.id)


@pytest.mark.parametrize("worker", MODELS)
def test_a_doubtful_reply_is_sent_back_once_and_is_the_answer_the_next_time(running, model, worker):
    meant = 'Here it is:\n```json\n{"name": "book", "arguments": {"room": "12"}}\n```'
    summary = "- **Tool:** book\n- **Input:** room 12"
    model.worker = steps(meant, call("book", room="12"), summary, f"{summary}.")
    assert (one(running, worker).output, running.marks("book")) == (f"{summary}.", ["'12' 1"])
    assert ["Do not repeat a call" in each.last for each in model.by_workers] == [False, True] * 2


@pytest.mark.parametrize("tool", ["book", "bok"])
def test_call_markup_is_never_the_answer_however_often_it_comes(running, model, tool):
    model.worker = lambda asked: f"As in your example:\n{BOOK.replace('book', tool)}"
    assert (one(running).state, running.marks("book")) == ("failed", [])
    assert "in backticks" in model.by_workers[1].last


def test_a_long_number_in_a_sub_teams_answer_reaches_its_output_whole(running, model):
    answer = Call("finish", f'{{"answer": {{"price": {LONG}, "note": "é"}}}}')
    model.supervisor = steps(delegate(subtask("b", "chat")), answer)
    job = running.run(plan=[subtask("a", "team")])
    assert job.subtasks[0].output == {"price": LONG, "remark": "é"}


def test_the_supervisors_calls_are_read_from_text_too(running, model):
    plan = json.dumps([subtask("a", "chat")])
    model.supervisor = steps(
        f"I will plan.\n[delegate(subtasks={plan})]",
        f'<invoke name="delegate"><parameter name="subtasks">{plan}</parameter></invoke>',
        '<|channel|>commentary to=functions.finish<|message|>{"answer": "All done."}',
    )
    assert running.run("Go").answer == "All done."
    assert "I will plan." in model.by_supervisor[1].text


def test_the_supervisors_arguments_may_be_wrapped_and_quoted(running, model):
    wrapped = json.dumps(delegate(json.dumps(subtask("a", "chat"))).arguments)
    model.supervisor = steps(call("delegate", arguments=wrapped), finish("All done."))
    assert (running.run("Go").answer, len(model.by_workers)) == ("All done.", 1)


def test_a_transcript_shows_arguments_that_could_not_be_read(running, model):
    model.worker = steps(Call("book", "{room: the blue one"), "Done.")
    assert "{room: the blue one" in running.client.report(running.wait(submit(running)).id)


def test_a_tools_only_model_is_read_from_a_string_of_json(running, model):
    model.worker = steps(call("order", wanted=f'{{"price": {LONG}, "note": "[1]"}}'), "Done.")
    assert (one(running).output, running.marks("order")) == ("Done.", [f"{LONG} [1]"])


def with_long_number(asked):
    body = formats.write(asked, Reply(calls=[call("order", price=0.25)]))
    return json.dumps(body).replace("0.25", LONG)


@pytest.mark.parametrize("worker", MODELS)
def test_a_long_number_reaches_a_decimal_whole_in_every_format(running, model, worker):
    model.worker = steps(lambda asked: Raw(with_long_number(asked).encode()), "Done.")
    assert (one(running, worker).output, running.marks("order")) == ("Done.", [LONG])


def test_a_long_number_reaches_a_decimal_whole_from_geminis_stream(running, model):
    def stream(asked):
        return Raw(f"data: {with_long_number(asked)}\r\n\r\n".encode(), "text/event-stream")

    model.worker = steps(stream, "Done.")
    assert (one(running, "gemini").output, running.marks("order")) == ("Done.", [LONG])


def test_a_long_number_is_approved_whole_and_reaches_its_own_process_so(running, model):
    model.worker = steps(Call("order", f'{{"price": {LONG}, "note": "kept"}}'), "Done.")
    job = submit(running, "careful")
    [request] = running.wait(job).requests
    assert request.arguments == {"price": LONG, "note": "kept"}
    running.client.approve(request.id)
    assert (running.wait(job).state, running.marks("order")) == ("done", [f"{LONG} kept"])


def test_a_long_number_in_an_output_reaches_the_next_subtask_whole(running, model):
    model.worker = lambda asked: f'{{"price": {LONG}}}' if "Do a" in asked.prompt else asked.prompt
    job = running.run(plan=[subtask("a", "typed"), subtask("b", "chat", after=["a"])])
    assert job.subtasks[0].output == {"price": LONG, "remark": ""}
    assert LONG in job.subtasks[1].output


@pytest.mark.parametrize("worker", MODELS)
def test_an_empty_reply_after_tools_is_asked_to_go_on_and_keeps_its_files(running, model, worker):
    model.worker = steps(call("Write", file_path="a.txt", content="kept"), "", " \n", "Done.")
    job = running.run(plan=[subtask("a", worker)])
    assert (job.subtasks[0].output, len(model.by_workers)) == ("Done.", 4)
    assert "Please continue" in model.by_workers[2].last
    assert "+kept" in running.cli("diff", job.id).stdout


def test_a_model_that_only_ever_says_nothing_fails_its_attempt(running, model):
    model.worker = lambda asked: ""
    assert "empty 3 times in a row" in one(running, "claude").error
