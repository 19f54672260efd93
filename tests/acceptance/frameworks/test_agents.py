"""What is particular to Pydantic AI and to the OpenAI Agents SDK."""

import sys

import pytest

from chordal.testing import call
from harness.model import steps, subtask

NAMES = ["books", "keeps", "triage", "searches", "modelless", "conditional", "external", "raises"]
NAMES += ["listens", "served", "remote", "slow", "mails", "checks", "transfers", "blocking"]
TEAM = "name: shop\nsupervisor: {merge: collect}\nworkers:\n"
TEAM += "".join(f'  {name}: {{agent: "myapp.agents:{name}"}}\n' for name in NAMES)
TEAM += '  looks: {agent: "myapp.agents:raises", repeatable_tools: [pay]}\n'
SERVER = """
from mcp.server import MCPServer

server = MCPServer("stock")
server.tool(name="stock")(lambda: "Seven left.")
server.run()
"""
AGENTS = f"""
import datetime
from dataclasses import dataclass, field
import agents, openai, pydantic_ai
from agents.mcp import MCPServerStdio
from tools import *


@dataclass
class Shop:
    customer: str


@agents.function_tool(needs_approval=lambda ctx, given, id: given["euros"] > 100)
def refund(ctx: agents.RunContextWrapper[Shop], euros: int = 500) -> str:
    return f"{{ctx.context.customer}} got {{euros}}, as number {{mark('refunds')}}"


@agents.input_guardrail
async def polite(ctx, agent, given):
    said = await agents.Runner.run(agents.Agent(name="guard", model="guard"), given)
    return agents.GuardrailFunctionOutput(None, said.final_output == "Rude.")


billing = agents.Agent(name="billing", instructions="You are billing.", tools=[refund])
triage = agents.Agent(name="triage", model="triage", handoffs=[billing], input_guardrails=[polite])
billing.handoffs = [agents.handoff(triage)]
searches = agents.Agent(name="searches", model="desk", tools=[agents.WebSearchTool()])
stock = MCPServerStdio({{"command": {sys.executable!r}, "args": [str(HERE / "server.py")]}})
served = agents.Agent(name="served", mcp_servers=[stock])

class Cart:
    def __init__(self):
        self.items = 0


@dataclass
class Trip:
    day: datetime.date | None = None
    seats: list[str] = field(default_factory=list)
    cart: Cart = field(default_factory=Cart)


async def choose(ctx: pydantic_ai.RunContext[Trip], seat: str) -> str:
    await asyncio.sleep(0.2 * (seat == "1A"))
    trip = getattr(ctx, "deps", None) or ctx.context
    trip.day = datetime.date(2027, 3, 4)
    trip.seats.append(seat)
    trip.cart.items += 1
    return "Chosen."


def book(ctx: pydantic_ai.RunContext[Trip]) -> str:
    trip = getattr(ctx, "deps", None) or ctx.context
    return f"{{sorted(trip.seats)}} on day {{trip.day.day}}, {{trip.cart.items}}"


@agents.function_tool(name_override="choose")
async def sdk_choose(ctx: agents.RunContextWrapper[Trip], seat: str) -> str:
    return await choose(ctx, seat)


@agents.function_tool(name_override="book", needs_approval=True)
def sdk_book(ctx: agents.RunContextWrapper[Trip]) -> str:
    return book(ctx)


books = agents.Agent(name="books", tools=[sdk_choose, sdk_book])
booking = pydantic_ai.Tool(book, requires_approval=True)
keeps = pydantic_ai.Agent(deps_type=Trip, tools=[choose, booking])
def charge() -> str:
    mark("refunds")
    time.sleep(0.3)


def send_mail(to: str) -> str:
    if mark("mails") == 1:
        raise ConnectionError
    return f"Sent to {{to}}."


def at_most_100(ctx, euros):
    if euros > 100:
        raise pydantic_ai.ModelRetry("Too much.")


def on_handoff(ctx: agents.RunContextWrapper[Trip]):
    ctx.context.day = datetime.date(2027, 3, mark("handoffs"))


shared = agents.OpenAIChatCompletionsModel("desk", openai.AsyncOpenAI())


@agents.function_tool
def ask_helper() -> str:
    helper = agents.Agent(name="helper", model=shared)
    return "".join(agents.Runner.run_sync(helper, "Help.").final_output for _ in range(2))


slow = pydantic_ai.Agent(tools=[pydantic_ai.Tool(charge, timeout=0.05)])
mails = pydantic_ai.Agent(output_type=send_mail)
transfers = agents.Agent(name="transfers", handoffs=[agents.handoff(books, on_handoff=on_handoff)])
blocking = agents.Agent(name="blocking", model=shared, tools=[ask_helper])
checks = pydantic_ai.Agent()
checks.tool_plain(requires_approval=True, args_validator=at_most_100, name="pay")(
    lambda euros: mark("refunds", euros)
)
modelless = pydantic_ai.Agent(deps_type=Shop)
conditional, raises = pydantic_ai.Agent("openai-chat:desk"), pydantic_ai.Agent("openai-chat:desk")


@conditional.tool
def pay_much(ctx, euros: int) -> str:
    if not ctx.tool_call_approved:
        raise pydantic_ai.ApprovalRequired
    return f"paid {{mark('refunds')}}"


@raises.tool_plain
def pay(euros: int) -> str:
    if mark("refunds", euros) == 2:
        raise TimeoutError
    return "paid"


async def handler(ctx, events):
    async for event in events:
        mark("events", type(event).__name__)


by_hand = pydantic_ai.ExternalToolset([pydantic_ai.ToolDefinition(name="ship")])
external = pydantic_ai.Agent("openai-chat:desk", toolsets=[by_hand])
listener = pydantic_ai.capabilities.ProcessEventStream(handler)
listens = pydantic_ai.Agent("openai-chat:desk", capabilities=[listener])
remote = pydantic_ai.Agent("openai-chat:desk")
remote.toolset(lambda ctx: pydantic_ai.FunctionToolset([pay]))
"""
FILES = {"myapp/__init__.py": "", "myapp/agents.py": AGENTS, "server.py": SERVER}
ADA = {"context": {"customer": "Ada"}}


def last(asked):
    return asked.last


def run(cluster, worker, **more):
    return cluster.run(plan=[subtask("s", worker)], **more)


def test_a_handoff_and_a_guardrails_agent_are_counted_and_a_rule_asks_for_approval(running, model):
    billing = steps(None, call("refund", euros=5), call("refund"), last)
    own = {"guard": lambda asked: "Fine.", "triage": lambda asked: call("transfer_to_billing")}
    model.worker = lambda asked: own.get(asked.model, billing)(asked)
    [request] = (job := run(running, "triage", **ADA)).requests
    assert request.arguments == {"euros": 500}
    running.client.approve(request.id)
    job = running.wait(job.id)
    assert job.subtasks[0].output == "Ada got 500, as number 2"
    assert sorted(each.model for each in model.asked) == ["guard", *["scripted"] * 3, "triage"]
    assert job.usage.requests == 5


def test_a_tool_that_its_provider_runs_is_refused_under_a_budget(running, model):
    job = run(running, "searches", limits={"tokens": 10**6})
    assert "cannot count its provider's own tool web_search" in job.error and not model.asked


def test_its_mcp_servers_are_connected_and_their_calls_recorded(running, model):
    model.worker = steps(call("stock"), last)
    jobs = [running.submit(plan=[subtask("s", "served")]) for _ in range(2)]
    for job in map(running.wait, jobs):
        assert job.subtasks[0].output == "Seven left.", job.error
        assert [(each.tool, each.state) for each in job.effects] == [("stock", "done")]


@pytest.mark.parametrize("worker", ["books", "keeps"])
def test_what_its_tools_changed_in_its_context_is_there_after_a_wait(running, model, worker):
    model.worker = steps([call("choose", seat="1A"), call("choose", seat="2B")], call("book"), last)
    running.client.approve((job := run(running, worker)).requests[0].id)
    assert running.wait(job.id).subtasks[0].output == "['1A', '2B'] on day 4, 2"


def test_an_agent_with_no_model_gets_the_jobs(running, model):
    assert run(running, "modelless", **ADA).state == "done"
    assert [each.model for each in model.asked] == ["scripted"]


def test_a_context_that_does_not_fit_its_dependencies_is_an_error_that_names_the_field(running):
    error = run(running, "modelless").subtasks[0].error
    assert "`context` cannot be made into a Shop: customer: Field required" in error


def test_a_tool_may_ask_for_approval_as_it_runs(running, model):
    model.worker = steps(call("pay_much", euros=500), last)
    running.client.approve((job := run(running, "conditional")).requests[0].id)
    assert running.wait(job.id).subtasks[0].output == "paid 1"


def test_a_person_carries_out_an_external_tool(running, model):
    model.worker = steps(call("ship"), last)
    running.client.answer((job := run(running, "external")).requests[0].id, "Shipped.")
    assert running.wait(job.id).subtasks[0].output == "Shipped."


@pytest.mark.parametrize("worker", ["raises", "looks"])
def test_a_retry_after_an_effect_goes_on_with_the_same_conversation(running, model, worker):
    model.worker = lambda asked: call("pay", euros=len(model.asked)) if asked.step < 2 else "Done."
    job = run(running, worker)
    if worker == "looks":
        assert (job.state, job.effects) == ("done", [])
        return
    running.client.reject(job.requests[0].id)
    assert running.wait(job.id).state == "done"
    assert running.marks("refunds")[:2] == ["1", "2"] and running.marks("refunds").count("1") == 1


def test_an_agent_that_listens_to_its_own_events_gets_them(running):
    assert run(running, "listens").subtasks[0].output == "Result of: Do s."
    assert "PartStartEvent" in running.marks("events")


def test_a_toolset_needs_no_id(running, model):
    model.worker = steps(call("pay", euros=1), last)
    assert [each.tool for each in run(running, "remote").effects] == ["pay"]


def test_what_is_no_agent_is_refused_as_the_worker_starts(cluster):
    code = (
        "from langgraph.graph import MessagesState, StateGraph\nbuilder = StateGraph(MessagesState)"
    )
    ran = cluster.team("workers: {w: {agent: 'tools.py:builder'}}", code).cli("worker")
    assert ran.status == 2 and "Name the result of its compile()" in ran.stderr


def test_a_tripped_guardrail_is_final(running, model):
    model.worker = lambda asked: "Rude."
    [failed] = run(running, "triage", **ADA).subtasks
    assert (failed.state, failed.attempts) == ("failed", 1) and "tripwire" in failed.error


def test_a_tool_that_has_timed_out_is_not_called_again_without_a_person(running, model):
    model.worker = lambda asked: call("charge")
    job = run(running, "slow")
    assert [each.kind for each in job.requests] == ["escalation"] and len(
        running.marks("refunds")
    ) == 1


def test_an_output_function_is_an_effect(running, model):
    model.worker = lambda asked: call("final_result", to="Ada")
    [request] = (job := run(running, "mails")).requests
    assert (request.tool, request.arguments) == ("send_mail", {"to": "Ada"})
    running.client.approve(request.id)
    assert running.wait(job.id).subtasks[0].output == "Sent to Ada." and len(model.asked) == 1


def test_a_correction_never_gets_past_the_agents_own_check(running, model):
    model.worker = steps(call("pay", euros=5), last)
    job = run(running, "checks")
    running.client.approve(job.requests[0].id, arguments={"euros": 5000})
    [again] = running.wait(job.id).requests
    assert "would not see a correction" in again.text and not running.marks("refunds")


def test_a_handoffs_callback_runs_once(running, model):
    model.worker = steps(call("transfer_to_books"), call("book"), last)
    running.client.approve((job := run(running, "transfers")).requests[0].id)
    assert running.wait(job.id).subtasks[0].output == "[] on day 1, 0"


def test_an_agent_that_a_sync_tool_runs_shares_its_client_and_loses_no_call(running, model):
    outer = steps(call("ask_helper"), call("ask_helper"), "Done.")
    model.worker = lambda asked: outer(asked) if asked.tools else "Helped."
    usage = run(running, "blocking").usage
    assert (len(model.asked), usage.requests, usage.lost_requests) == (7, 7, 0)
