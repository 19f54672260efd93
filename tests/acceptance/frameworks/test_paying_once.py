"""A framework's own approvals, retries and guardrails never let a payment happen twice."""

import pytest

from chordal.testing import call
from harness.model import Failure, steps, subtask

NAMES = ["reviewed", "interrupts", "breakpoint", "by_rule", "retried", "retried_whole"]
NAMES += ["guarded", "served", "remembers", "catches"]
NAMES += (NESTED := ["in_task", "in_subgraph", "in_agent", "in_chain", "in_unsaved"])
NAMES += ["asks_between_tasks", "carries_on", "asks_at_breakpoint"]
TEAM = "name: shop\nsupervisor: {merge: collect}\nworkers:\n"
TEAM += "".join(f'  {name}: {{agent: "tools.py:{name}"}}\n' for name in NAMES)
TEAM += '  slow: {agent: "tools.py:slow", timeout: 1, tries: 2}\n'
CODE = """
from dataclasses import dataclass, field
from decimal import Decimal
import agents, openai, pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langchain_core.runnables import RunnableLambda
from langgraph.func import entrypoint, task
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


def pay(_=None):
    tool(refund).invoke({"order": "A"})


def mail(_=None):
    if mark("mails") < 3:
        raise ConnectionError("The mail was refused.")


def run_agent_and_mail(state):
    create_agent(llm, [refund]).invoke(state)
    mail()


@task(retry_policy=again)
def t():
    pay()
    mail()


@entrypoint()
def in_task(given):
    t().result()
    return "Done."


@entrypoint()
def asks_between_tasks(given):
    task(pay)().result()
    interrupt("Go on?")
    return task(lambda: llm.invoke("Hello.").text)().result()


def start_and_end(state):
    mark("times", "start")
    time.sleep(2)
    mark("times", "end")


inner = StateGraph(MessagesState).add_sequence([pay, mail]).add_edge(START, "pay")
in_subgraph = one_node(inner.compile(), retry_policy=again)
in_unsaved = one_node(inner.compile(False), retry_policy=again)
in_agent = one_node(run_agent_and_mail, retry_policy=again)
in_chain = one_node((RunnableLambda(pay) | mail).with_retry(wait_exponential_jitter=False))
carries_on = one_node(lambda state: tool(refund).invoke({"order": "silent"}) and None)
look = tool("look", description="Look.")(lambda: "Seen.")
asks_at_breakpoint = create_agent(llm, [look, refund_if_allowed], interrupt_before=["tools"])
slow = one_node(start_and_end)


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


class Cart:
    def __init__(self):
        self.lines = []


class Limits(BaseModel):
    _euros: int = 1000


@dataclass(slots=True)
class Memory:
    paid: dict = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    cart: Cart | None = None
    lines: list | None = None


remembers = pydantic_ai.Agent(deps_type=Memory)


@remembers.tool
def look(ctx) -> str:
    ctx.deps.paid[1001] = {("A", Decimal("80.10"))}
    ctx.deps.limits._euros, ctx.deps.cart = 10, Cart()
    ctx.deps.lines = ctx.deps.cart.lines
    return "Paid."


@remembers.tool(requires_approval=True)
def recall(ctx) -> str:
    ctx.deps.lines.append("A")
    return f"{ctx.deps.paid} {ctx.deps.limits._euros} {ctx.deps.cart.lines}"
"""


def run(cluster, worker, **more):
    return cluster.run(plan=[subtask("s", worker, input={})], **more)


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


@pytest.mark.parametrize("worker", ["reviewed", "by_rule"])
def test_an_approval_names_the_worker_that_asks(running, model, worker):
    model.worker = steps(call("refund", order="A"), call("refund", order="B"), "Done.")
    [request] = run(running, worker).requests
    assert request.text.startswith(f"{worker} wants to call refund.")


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


@pytest.mark.parametrize("worker", NESTED)
def test_nor_does_a_retry_of_a_task_a_subgraph_or_a_chain(running, model, worker):
    model.worker = steps(call("refund", order="A"), "Done.")
    job = run(running, worker)
    assert job.state == "done", job.error
    assert [len(running.marks(each)) for each in ("refunds-A", "mails")] == [1, 3]
    assert [each.step for each in model.asked] == ([0, 1, 1, 1] if worker == "in_agent" else [])


def test_a_task_that_has_finished_is_not_missed_after_a_wait(running):
    job = allow(running, run(running, "asks_between_tasks"))
    assert (job.subtasks[0].output, len(running.marks("refunds-A"))) == ("Result of: Hello.", 1), (
        job.error
    )


def test_a_node_never_carries_on_from_a_call_that_did_not_happen(running):
    running.client.reject((job := run(running, "carries_on")).requests[0].id)
    assert running.wait(job.id).state == "done"
    [failure] = running.events(job.id, "attempt_failed")[1:]
    assert "refund has no result" in failure.error and len(running.marks("refunds-silent")) == 2


def test_a_breakpoint_stays_approved_when_only_some_of_its_calls_have_finished(running, model):
    model.worker = steps([call("look"), call("refund", order="A")], lambda a: "|".join(a.results))
    job = allow(running, allow(running, run(running, "asks_at_breakpoint")))
    assert job.subtasks[0].output == "Seen.|paid", job.error


@pytest.mark.parametrize(("verdict", "output"), [("approve", "paid"), ("reject", "declined")])
def test_a_tool_may_be_in_doubt_about_an_answer(running, model, verdict, output):
    model.worker = steps(call("refund", order="A"), lambda asked: asked.last)
    running.client.answer((job := run(running, "interrupts")).requests[0].id, "Why not?")
    getattr(running.client, verdict)(running.wait(job.id).requests[0].id)
    assert running.wait(job.id).subtasks[0].output == output


def test_a_retry_waits_for_a_node_that_has_timed_out(running):
    run(running, "slow")
    assert running.marks("times")[:3] == ["start", "end", "start"]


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
    assert job.subtasks[0].output == "{1001: {('A', Decimal('80.10'))}} 10 ['A']"


def test_a_models_failure_is_its_own_clients_error_on_every_run(running, model):
    model.worker = lambda asked: Failure(400, "No such thing.")
    assert allow(running, run(running, "catches")).subtasks[0].output == "400 yes"
    assert len(model.asked) == 1
