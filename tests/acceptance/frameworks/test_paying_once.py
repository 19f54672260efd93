"""A framework's own approvals, retries and guardrails never let a payment happen twice."""

import pytest

from chordal.testing import call
from harness.model import Failure, steps, subtask

NAMES = ["reviewed", "interrupts", "breakpoint", "by_rule", "retried", "retried_whole"]
NAMES += ["guarded", "served", "remembers", "catches"]
TEAM = "name: shop\nsupervisor: {merge: collect}\nworkers:\n"
TEAM += "".join(f'  {name}: {{agent: "tools.py:{name}"}}\n' for name in NAMES)
CODE = """
from dataclasses import dataclass, field
from decimal import Decimal
import agents, openai, pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import RetryPolicy, interrupt
from mcp.server import MCPServer
from pydantic_ai.mcp import MCPToolset


def refund(order: str) -> str:
    "Pay back."
    if mark(f"refunds-{order}") == 1 and order == "silent":
        time.sleep(0.3)
        raise ConnectionError("The bank is silent.")
    return "paid"


@tool("refund")
def refund_if_allowed(order: str) -> str:
    "Pay back."
    return refund(order) if interrupt("Pay?") else "declined"


llm, again = ChatOpenAI(model="desk"), RetryPolicy(initial_interval=0.01, jitter=False)
reviewed = create_agent(llm, [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])
interrupts = create_agent(llm, [refund_if_allowed])
breakpoint = create_agent(llm, [refund], interrupt_before=["tools"])
retried = (
    StateGraph(MessagesState)
    .add_node("ask", lambda state: {"messages": llm.bind_tools([refund]).invoke(state["messages"])})
    .add_node("tools", ToolNode([refund]), retry_policy=again)
    .add_edge(START, "ask")
    .add_conditional_edges("ask", tools_condition)
    .add_edge("tools", "ask")
    .compile()
)


def one_node(node, **how):
    return StateGraph(MessagesState).add_node("n", node, **how).add_edge(START, "n").compile()


def pay_and_mail(state):
    tool(refund).invoke({"order": llm.invoke("Which order?").text})
    if llm.invoke("Write the mail.").text == "2":
        raise ConnectionError("The mail was refused.")
    return {"messages": [("ai", "Done.")]}


def catch(state):
    try:
        llm.invoke("Hello.")
    except openai.BadRequestError as error:
        return {"messages": [("ai", f"{error.status_code} {interrupt('Go on?')}")]}


retried_whole, catches = one_node(pay_and_mail, retry_policy=again), one_node(catch)


@agents.input_guardrail
async def fraud(ctx, agent, given):
    await asyncio.sleep(0.5)
    return agents.GuardrailFunctionOutput("It is on the list.", True)


only_first = lambda ctx, given, id: not (HERE / "refunds-A.marks").exists()
by_rule = agents.Agent(name="a", tools=[agents.function_tool(refund, needs_approval=only_first)])
guarded = by_rule.clone(input_guardrails=[fraud])

(server := MCPServer("bank")).tool()(refund)
served = pydantic_ai.Agent(toolsets=[MCPToolset(server).approval_required()])


@dataclass
class Memory:
    paid: dict = field(default_factory=dict)


remembers = pydantic_ai.Agent(deps_type=Memory)


@remembers.tool
def look(ctx) -> str:
    ctx.deps.paid[1001] = {("A", Decimal("80.10"))}
    return "Paid."


@remembers.tool(requires_approval=True)
def recall(ctx) -> str:
    return repr(ctx.deps.paid)
"""


def run(cluster, worker, **more):
    return cluster.run(plan=[subtask("s", worker)], **more)


def allow(cluster, job):
    [request] = job.requests
    if request.kind == "question":
        cluster.client.answer(request.id, "yes")
    else:
        cluster.client.approve(request.id)
    return cluster.wait(job.id)


@pytest.mark.parametrize("worker", ["reviewed", "interrupts", "breakpoint", "by_rule"])
def test_a_call_that_repeats_an_approved_one_is_shown_with_it(running, model, worker):
    model.worker = steps(call("refund", order="A"), call("refund", order="A"), "Done.")
    job = allow(running, run(running, worker))
    [request] = (job if worker == "by_rule" else allow(running, job)).requests
    assert "has been made already" in request.text and len(running.marks("refunds-A")) == 1


def test_a_nodes_retry_policy_repeats_no_call_that_has_finished(running, model):
    model.worker = steps([call("refund", order="A"), call("refund", order="silent")], "Done.")
    job = run(running, "retried")
    assert [each.arguments for each in job.requests] == [{"order": "silent"}]
    assert allow(running, job).state == "done"
    assert [len(running.marks(f"refunds-{each}")) for each in ("A", "silent")] == [1, 2]


def test_it_keeps_the_reply_that_was_paid_out_and_asks_again_for_a_later_one(running, model):
    model.worker = lambda asked: str(len(model.asked))
    job = run(running, "retried_whole")
    assert (job.state, [each.arguments for each in job.effects]) == ("done", [{"order": "1"}])
    assert len(model.asked) == 3


def test_a_slow_guardrail_trips_before_anybody_is_asked(running, model):
    model.worker = steps(call("refund", order="A"), "Done.")
    job = run(running, "guarded")
    assert '"fraud" has triggered its tripwire. It says: It is on the list.' in job.error
    assert not job.requests and not model.asked


def test_an_mcp_servers_error_leaves_an_approved_call_unknown(running, model):
    model.worker = lambda asked: call("refund", order="silent")
    [request] = (job := allow(running, run(running, "served"))).requests
    assert (request.kind, job.effects[-1].state) == ("escalation", "unknown")


def test_a_context_is_restored_with_its_exact_types(running, model):
    model.worker = steps(call("look"), call("recall"), lambda asked: asked.last)
    job = allow(running, run(running, "remembers"))
    assert job.subtasks[0].output == "{1001: {('A', Decimal('80.10'))}}"


def test_a_models_failure_is_its_own_clients_error_on_every_run(running, model):
    model.worker = lambda asked: Failure(400, "No such thing.")
    assert allow(running, run(running, "catches")).subtasks[0].output == "400 yes"
    assert len(model.asked) == 1
