"""What is particular to LangGraph: state, nodes, interrupts and breakpoints."""

import pytest

from chordal.testing import call
from harness.model import steps, subtask
from harness.waiting import until

NAMES = ["totals", "confirm", "asks_again", "breakpoint", "fan_out", "flaky", "in_tool", "nested"]
NAMES += ["uncapped", "one_node", "own_config", "pooled", "decides_later", "wants_fields"]
TEAM = "name: shop\nsupervisor: {merge: collect}\nworkers:\n"
TEAM += "".join(f'  {name}: {{agent: "tools.py:{name}"}}\n' for name in NAMES)
TEAM += '  typed: {agent: "tools.py:in_tool", output: {type: integer}}\n'
CODE = '''
import operator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send, interrupt

llm = ChatOpenAI(model="desk")


class State(TypedDict, total=False):
    items: list[int]
    total: int
    verdict: str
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


@tool
def consult(topic: str) -> str:
    """Ask a graph that asks a person."""
    graph = asks_again if topic == "ask" else totals
    return str(graph.invoke({"items": [1]})["total"])


def call_model(state):
    return {"messages": [llm.bind_tools([refund, consult]).invoke(state["messages"])]}


def joke(state):
    joker = llm | (lambda reply: reply.text)
    return {"said": [joker.invoke("A joke.", {"metadata": {"own": 1}, "configurable": {"own": 1}})]}


def joke_again(state):
    return joke(state)


def note_verdict(state):
    return {"verdict": interrupt("Pay?")}


def act_on_verdict(state):
    return {"said": ["paid" if state["verdict"] else "kept"]}


def on_threads(state):
    with ThreadPoolExecutor(2) as pool:
        return {"said": [each.text for each in pool.map(llm.invoke, ["One.", "Two."])]}


one_node = (
    StateGraph(MessagesState)
    .add_node(call_model)
    .add_node("tools", ToolNode([refund, consult]))
    .add_edge(START, "call_model")
    .add_conditional_edges("call_model", tools_condition)
    .add_edge("tools", "call_model")
    .compile()
)
own_config = chain(joke, ask_until_number, joke_again)
decides_later = chain(note_verdict, ask_until_number, act_on_verdict)
wants_fields = chain(lambda state: interrupt("Pay?")["approved"])
pooled = chain(on_threads)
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


def test_a_node_that_raises_runs_again_only_when_the_job_is_resumed(running):
    job = run(running, "flaky")
    assert "The graph raised ValueError: Not yet." in job.error
    assert "A resume runs that node again" in job.error
    assert len(running.marks("tries")) == 1
    running.client.resume(job.id)
    assert running.wait(job.id).state == "done" and running.marks("nodes") == ["add_up"]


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


def test_each_of_a_nodes_tool_calls_gets_its_own_answer(running, model):
    calls = [call("refund", euros=1), call("refund", euros=9000)]
    model.worker = steps(calls, lambda asked: "|".join(asked.results))
    job = run(running, "one_node")
    for said in ("yes", "no"):
        wanted = "Refund 1?" if said == "yes" else "Refund 9000?"
        running.client.answer(next(r.id for r in job.requests if r.text == wanted), said)
        job = running.wait(job.id)
    assert job.subtasks[0].output == "paid 1|declined"


def test_each_of_a_nodes_tool_calls_gets_its_own_subgraph(running, model):
    calls = [call("consult", topic="add"), call("consult", topic="ask")]
    model.worker = steps(calls, lambda asked: "|".join(asked.results))
    assert answer(running, run(running, "one_node"), "7").subtasks[0].output == "1|7"
    assert running.marks("nodes") == ["add_up"]


def test_a_chain_with_a_config_of_its_own_never_gets_another_nodes_reply(running, model):
    model.worker = lambda asked: f"Joke {len(model.asked)}"
    job = answer(running, run(running, "own_config"), "7")
    assert job.subtasks[0].output["said"] == ["Joke 1", "Joke 2"]


def test_a_model_call_in_a_thread_pool_is_counted(running):
    assert run(running, "pooled").usage.requests == 2


def test_a_graph_that_needs_an_input_says_so(running):
    [failed] = running.run(plan=[subtask("s", "pooled")]).subtasks
    assert failed.attempts == 1 and "Give the subtask an `input` with items" in failed.error
    assert running.run(plan=[subtask("s", "pooled", input={})]).state == "done"


@pytest.mark.parametrize(
    ("said", "verdict"), [("Do not pay", "reject"), ("No problem, go ahead", "approve")]
)
def test_an_answer_that_may_be_a_no_is_asked_about_if_a_node_tests_it(running, said, verdict):
    [request] = (job := answer(running, run(running, "confirm"), said)).requests
    assert f'takes the answer "{said}" as a yes or a no' in request.text
    getattr(running.client, verdict)(request.id)
    job = running.wait(job.id)
    if verdict == "reject":
        job = answer(running, job, "It is not ours.")
    assert job.subtasks[0].output["said"] == ["It is not ours." if verdict == "reject" else "paid"]


def test_a_no_in_the_state_is_still_false_after_a_wait(running):
    job = answer(running, answer(running, run(running, "decides_later"), "no"), "1")
    assert job.subtasks[0].output["said"] == ["kept"]


def test_an_answer_that_a_node_cannot_use_is_named(running):
    error = answer(running, run(running, "wants_fields"), "yes").subtasks[0].error
    assert 'A person had answered "yes". To be asked again, fork' in error
