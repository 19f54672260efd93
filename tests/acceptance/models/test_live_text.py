"""Replies and the answer, as they are written."""

import pytest

from harness.model import Failure, call, finish, steps, subtask
from harness.providers.streams import Stream
from harness.waiting import until

KEY = "sk-scripted-0123456789"
MODELS = {"chat": "openai-chat:scripted", "claude": "anthropic:claude-sonnet-5-5"}
MODELS |= {"responses": "openai:gpt-6.1-sol", "gemini": "google:gemini-3.8-flash"}
MODELS |= {
    "plain": "anthropic:claude-opus-5-5",
    "refuses": "openai-chat:old",
    "other": "openai-chat:other",
}
TEAM = "name: live\nsupervisor: {model: 'openai-chat:boss'}\nmodels:\n"
TEAM += "".join(f"  {n}: {{name: '{m}', base_url: MODEL_URL}}\n" for n, m in MODELS.items())
TEAM += "workers:\n" + "".join(f"  {n}: {{model: {n}, tools: [tools.py:look]}}\n" for n in MODELS)
CODE = "def look() -> str: return 'Seen.'"


@pytest.fixture
def start(running, model, request):
    model.supervisor = lambda asked: Stream(['{"answer": "All ', 'done."}'], tool="finish")
    # After one plain reply, the shared worker would ask this model for no more streams.
    model.worker = lambda asked: Stream(["Done."])
    return lambda worker="chat": running.submit(
        plan=[subtask("a", worker)], thread=request.node.name
    )


def heard(running, job, on_text=lambda text: None):
    """By subtask: each piece, and None for a reset."""
    pieces = {"a": [], None: []}
    for event in running.client.stream(job, text=True, timeout=60):
        if event.kind in ("text", "text_reset"):
            pieces[event.subtask].append(getattr(event, "text", None))
            on_text(getattr(event, "text", ""))
    return pieces


def held(gate, first, *rest):
    yield first
    gate.wait()
    yield from rest


@pytest.mark.parametrize("worker", ["chat", "claude"])
def test_a_late_listener_gets_each_piece_once_while_it_is_written(running, model, start, worker):
    gate = model.gate()
    model.worker = lambda asked: Stream(held(gate, "One, ", "two, ", "three."))
    job = start(worker)
    until(lambda: model.by_workers)
    pieces = heard(running, job, lambda text: gate.set())
    assert (pieces["a"][0], "".join(pieces["a"]), "".join(pieces[None])) == (
        "One, ",
        "One, two, three.",
        "All done.",
    )
    done = running.client.status(job)
    assert (done.subtasks[0].output, done.usage.input_tokens, done.usage.output_tokens) == (
        "One, two, three.",
        200,
        40,
    )
    assert heard(running, job) == {"a": ["One, two, three."], None: ["All done."]}


@pytest.mark.parametrize("worker", ["chat", "claude"])
def test_a_stream_that_breaks_off_is_reset_and_charged_as_lost(running, model, start, worker):
    gate = model.gate()
    model.worker = lambda a: (
        Stream(["Half of it."]) if gate.is_set() else Stream(held(gate, "Half"), stop=False)
    )
    pieces = heard(running, job := start(worker), lambda text: gate.set())
    assert pieces["a"] == ["Half", None, "Half of it."]
    assert running.client.status(job).usage.lost_requests == 1


def test_a_key_that_is_split_between_two_pieces_is_hidden(running, model, start):
    gate = model.gate()
    model.worker = lambda asked: Stream(held(gate, f"It is {KEY[:12]}", f"{KEY[12:]} indeed."))
    pieces = heard(running, start(), lambda text: gate.set())
    assert (pieces["a"][0], "".join(pieces["a"])) == ("It is ", "It is [hidden] indeed.")


@pytest.mark.parametrize("worker", ["other", "plain", "responses", "gemini"])
def test_a_plain_reply_to_a_request_for_a_stream_is_used_as_it_is(running, model, start, worker):
    model.worker = steps(call("look"), "Whole.")
    assert heard(running, job := start(worker))["a"] == ["Whole."]
    assert (len(model.by_workers), running.client.status(job).usage.lost_requests) == (2, 0)
    assert [each.tool for each in running.events(job, "tool_started")] == ["look"]


def test_one_plain_reply_does_not_end_streaming(running, model, start):
    model.worker = steps(call("look"), Stream(["Whole."]))
    assert heard(running, start())["a"] == ["Whole."]
    assert [asked.body.get("stream") for asked in model.by_workers] == [True, True]


def test_a_server_that_refuses_to_stream_still_works(running, model, start):
    model.worker = lambda a: (
        Failure(400, "stream is not supported") if a.body.get("stream") else "Whole."
    )
    assert heard(running, start("refuses"))["a"] == ["Whole."]


def test_an_upstream_error_is_not_taken_for_a_refusal_to_stream(running, model, start):
    model.worker = lambda asked: Failure(400, "upstream error")
    running.wait(start())
    assert {asked.body.get("stream") for asked in model.by_workers} == {True}


def test_a_late_listener_gets_the_answer_of_a_job_that_failed(running, model, start):
    model.supervisor = steps(
        Stream(['{"answer": "I could not.", "success": false}'], tool="finish")
    )
    assert heard(running, running.wait(start()).id)[None] == ["I could not."]


def test_a_job_that_nobody_listens_to_is_not_streamed(running, model):
    model.supervisor = steps(finish())
    running.run(plan=[subtask("a", "chat")])
    assert [asked.body.get("stream", False) for asked in model.asked] == [False, False]


def test_a_listener_that_reconnects_is_told_to_drop_the_part_that_it_has(running, model, start):
    model.worker = lambda asked: Stream(["One, ", "two."])
    first = running.client.events(running.wait(job := start()).id)[0]
    again = running.client.stream(job, first.id, text=True)
    pieces = [e for e in again if e.kind.startswith("text") and e.subtask == "a"]
    assert pieces[0].kind == "text_reset"
    assert "".join(each.text for each in pieces[1:]) == "One, two."
