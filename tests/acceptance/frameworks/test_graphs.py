"""What is particular to LangGraph: state, nodes, interrupts and breakpoints."""

import pytest

from chordal.testing import call
from harness.model import steps, subtask
from harness.waiting import until

NAMES = [
    "totals",
    "confirm",
    "asks_again",
    "breakpoint",
    "fan_out",
    "flaky",
    "in_tool",
    "nested",
    "uncapped",
]
TEAM = "name: shop\nsupervisor: {merge: collect}\nworkers:\n"
TEAM += "".join(f'  {name}: {{agent: "tools.py:{name}"}}\n' for name in NAMES)
TEAM += '  typed: {agent: "tools.py:in_tool", output: {type: integer}}\n'
CODE = '''
import operator
from typing import Annotated, TypedDict
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

llm = ChatOpenAI(model="desk")


class State(TypedDict, total=False):
    items: list[int]
    total: int
    said: Annotated[list, operator.add]


def chain(*nodes, **how):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(**how)


def add_up(state, config):
    mark("nodes", "add_up")
    return {"total": sum(state["items"]) * config["configurable"].get("times", 1)}


def ask(state):
    draft = llm.invoke("Draft a question.").text
    if interrupt({"question": draft, "total": state["total"]}):
        return {"said": ["paid"]}
    return {"said": [interrupt("Why not?")]}


def ask_until_number(state):
    while not isinstance(age := interrupt("How many?"), int):
        pass
    return {"total": age}


def pay(state):
    mark("nodes", "pay")


def fail_once(state):
    if mark("tries") == 1:
        raise ValueError("Not yet.")


async def describe(item):
    return {"said": ["".join([each.text async for each in llm.astream(f"Describe {item}.")])]}


def slow_mail(state):
    mark("nodes", "mail")
    hold("mail")


@tool
def refund(euros: int) -> str:
    """Pay back."""
    if interrupt(f"Refund {euros}?") != "yes":
        return "declined"
    return f"paid {mark('refunds')}"


totals = chain(add_up)
confirm = chain(add_up, ask)
asks_again = chain(ask_until_number)
breakpoint = chain(add_up, pay, interrupt_before=["pay"])
flaky = chain(add_up, fail_once)
in_tool = create_agent(llm, [refund])
nested = StateGraph(State).add_node("inner", confirm).add_edge(START, "inner").compile()
fan_out = (
    StateGraph(State)
    .add_node(describe)
    .add_node(slow_mail)
    .add_edge(START, "slow_mail")
    .add_conditional_edges(START, lambda state: [Send("describe", n) for n in state["items"]])
    .compile()
)
uncapped = create_agent(FakeListChatModel(responses=["Hello."]))
'''


def run(cluster, worker, **more):
    return cluster.run(plan=[subtask("s", worker, input={"items": [1, 2]})], **more)


def answer(cluster, job, text):
    [request] = job.requests
    cluster.client.answer(request.id, text)
    return cluster.wait(job.id)


def test_a_graph_with_no_messages_gets_the_input_and_returns_its_state(running):
    job = run(running, "totals", context={"times": 10})
    assert job.subtasks[0].output == {"items": [1, 2], "total": 30, "said": []}


@pytest.mark.parametrize("graph", ["confirm", "nested"])
def test_an_interrupt_is_a_question_and_no_finished_node_or_call_runs_again(running, model, graph):
    model.worker = lambda asked: "Pay?"
    job = run(running, graph)
    assert [(r.kind, r.text) for r in job.requests] == [
        ("question", '{"question": "Pay?", "total": 3}')
    ]
    assert answer(running, job, "true").subtasks[0].output["said"] == ["paid"]
    assert (running.marks("nodes"), len(model.asked)) == (["add_up"], 1)


@pytest.mark.parametrize("no", ["false", "No."])
def test_a_persons_no_is_false_on_every_run(running, no):
    job = answer(running, run(running, "confirm"), no)
    assert job.requests[0].text == "Why not?"
    assert answer(running, job, "Too much.").subtasks[0].output["said"] == ["Too much."]


def test_a_node_that_asks_the_same_again_gets_a_new_answer(running):
    job = answer(running, answer(running, run(running, "asks_again"), "some"), "many")
    assert answer(running, job, "7").subtasks[0].output["total"] == 7


def test_a_rejected_interrupt_fails_the_subtask(running):
    running.client.reject((job := run(running, "confirm")).requests[0].id)
    [failed] = running.wait(job.id).subtasks
    assert (failed.state, failed.attempts) == ("failed", 1) and "A person refused" in failed.error


def test_a_customer_is_never_the_one_who_answers_an_interrupt(running):
    [request] = (job := run(running, "confirm", scope="ada")).requests
    assert request.kind == "escalation"
    running.client.approve(request.id)
    assert running.wait(job.id).subtasks[0].output["said"] == ["paid"]


def test_an_interrupt_within_a_tool_leaves_no_unknown_effect(running, model):
    model.worker = steps(call("refund", euros=5), lambda asked: asked.last)
    job = answer(running, run(running, "in_tool"), "yes")
    assert job.subtasks[0].output == "paid 1" and len(model.asked) == 2
    assert [each.state for each in job.effects] == ["failed", "done"]


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_a_breakpoint_is_an_approval(running, verdict):
    [request] = (job := run(running, "breakpoint")).requests
    assert (request.kind, running.marks("nodes")) == ("approval", ["add_up"])
    getattr(running.client, verdict)(request.id)
    assert running.wait(job.id).state == ("done" if verdict == "approve" else "failed")
    assert running.marks("nodes") == ["add_up", *["pay"] * (verdict == "approve")]


def test_a_retry_goes_on_from_the_node_that_failed(running):
    assert run(running, "flaky").subtasks[0].attempts == 2
    assert running.marks("nodes") == ["add_up"]


def test_an_answer_that_is_refused_is_sent_back_in_the_same_conversation(running, model):
    model.worker = steps("Seven", lambda asked: "7" if "should be JSON" in asked.last else "?")
    assert run(running, "typed").subtasks[0].output == 7


def test_a_node_that_is_at_work_is_not_cut_off_when_another_must_wait(running, model):
    plan = [subtask("s", "fan_out", input={"items": [1, 2, 3]})]
    job = running.submit(plan=plan, limits={"tokens": 100})
    until(lambda: running.marks("nodes"))
    assert running.client.wait(job, timeout=0.5).state == "running"
    running.release("mail")
    assert running.wait(job).state == "paused"
    running.client.resume(job, limits={"tokens": 10**6})
    said = running.wait(job).subtasks[0].output["said"]
    assert said == [f"Result of: Describe {n}." for n in (1, 2, 3)]
    assert running.marks("nodes") == ["mail"]


def test_a_model_that_takes_no_output_cap_is_refused_under_a_budget_only(running):
    assert (
        "cannot count a FakeListChatModel"
        in run(running, "uncapped", limits={"tokens": 10**6}).error
    )
    assert run(running, "uncapped").subtasks[0].output == "Hello."
