"""Each framework's agent after `kill -9`, and as somebody follows its reply."""

import pytest

from chordal.testing import ScriptedModel, call, say
from harness.model import steps, subtask
from harness.providers.streams import Stream
from harness.teams import desks
from harness.waiting import until

HEAD = "name: shop\nsupervisor: {merge: collect}\nworkers:\n"
FILES, CODE, TEAM = desks.FILES, desks.COMMON, HEAD + desks.workers("desk", "claude")
each_framework = pytest.mark.parametrize("name", desks.SOURCES)


def deploy(cluster, name):
    cluster.write(f"with_{name}.py", desks.SOURCES[name])
    return cluster.team(HEAD + desks.workers("desk", "typed", frameworks=[name]), CODE)


@each_framework
def test_after_a_kill_nothing_recorded_is_repeated_and_a_cut_off_call_waits(cluster, model, name):
    gate = model.gate()

    def last(asked):
        gate.wait()
        return "|".join(asked.results)

    model.worker = steps(call("lookup", order="A-1"), call("refund", order="A-1", euros=5), last)
    deploy(cluster, name).supervisor()
    worker = cluster.worker(HOLD="refund")
    job = cluster.submit(plan=[subtask("s", f"{name}-desk")])
    until(lambda: cluster.marks("refunds"))
    worker.kill()

    worker = cluster.worker()
    [request] = cluster.wait(job).requests
    assert (request.kind, request.tool, len(model.asked)) == ("escalation", "refund", 2)
    cluster.client.answer(request.id, "paid by hand")
    until(lambda: len(model.asked) == 3)
    worker.kill()

    gate.set()
    cluster.worker()
    ended = cluster.wait(job)
    assert ended.subtasks[0].output == "A-1 is nobody's|paid by hand"
    assert (cluster.marks("lookups"), cluster.marks("refunds")) == (["A-1"], ["A-1 5"])
    assert (len(model.asked), ended.usage.requests, ended.usage.lost_requests) == (4, 3, 1)


@pytest.mark.parametrize("worker", [*(f"{n}-desk" for n in desks.SOURCES), "langgraph-claude"])
def test_its_text_is_shown_while_it_is_written(running, model, worker):
    gate = model.gate()

    def pieces():
        yield "One, "
        gate.wait()
        yield "two."

    model.worker = lambda asked: Stream(pieces())
    job, heard = running.submit(plan=[subtask("s", worker)], thread=worker), []
    for event in running.client.stream(job, text=True, timeout=60):
        if event.kind == "text" and event.subtask:
            heard.append(event.text)
            gate.set()
    ended = running.wait(job)
    assert (heard[0], ended.subtasks[0].output) == ("One, ", "One, two.")
    assert (ended.usage.requests, ended.usage.output_tokens) == (1, 20)


@each_framework
def test_a_server_that_does_not_stream_is_asked_once(running, model, name):
    job = running.run(plan=[subtask("s", f"{name}-desk", "Help.")], thread=f"plain-{name}")
    assert job.subtasks[0].output == "Result of: Help.", job.error
    assert [each.wants_stream for each in model.asked] == [True]


@each_framework
def test_the_test_kit_scripts_its_model_and_fakes_its_tools(cluster, model, chordal_client, name):
    refund = call("refund", order="A-1", euros=5)
    typed = lambda asked: call("final_result", topic="x") if asked.tools else say({"topic": "x"})  # noqa: E731
    scripts = {f"{name}-desk": [refund, lambda asked: say(asked.last)], f"{name}-typed": typed}
    fakes = {"refund": lambda euros: f"pretended {euros}"}
    client = chordal_client(deploy(cluster, name).folder, model=ScriptedModel(scripts), tools=fakes)
    job = client.run(plan=[subtask("a", f"{name}-desk"), subtask("b", f"{name}-typed")])
    assert [each.output for each in job.subtasks] == ["pretended 5", {"topic": "x"}], job.error
    assert not model.asked and not cluster.marks("refunds")


LONG_WORK = """
from typing import TypedDict
from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    done: int


def work(state):
    if mark(f"node{state['done']}") == 1 and state["done"]:
        hold("node")
    return {"done": state["done"] + 1}


builder = StateGraph(State).add_node(work)
builder.add_conditional_edges("work", lambda state: "work" if state["done"] < 6 else END)
graph = builder.add_edge(START, "work").compile()
"""


def test_a_graph_that_finishes_a_node_between_crashes_is_not_blamed_for_them(cluster):
    cluster.team(HEAD + '  graph: {agent: "tools.py:graph"}\n', LONG_WORK).supervisor()
    job = cluster.submit(plan=[subtask("s", "graph", input={"done": 0})])
    for done in range(1, 6):
        worker = cluster.worker()
        until(lambda done=done: cluster.marks(f"node{done}"))
        worker.kill()
    cluster.worker()
    [ended] = (job := cluster.wait(job)).subtasks
    assert (ended.output, ended.attempts) == ({"done": 6}, 1), job.error
