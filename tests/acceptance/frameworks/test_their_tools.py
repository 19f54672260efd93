"""Other frameworks' tool objects, in Chordal's own agents."""

import pytest

from chordal.testing import call
from harness.model import steps, subtask

CODE = '''
from dataclasses import dataclass
import agents, pydantic_ai
from langchain.tools import ToolRuntime, tool
from langchain_core.tools import Tool


@dataclass
class Shop:
    customer: str


def by_pydantic(ctx: pydantic_ai.RunContext[Shop], euros: int, why: str = "none") -> str:
    """Pay back.

    Args:
        euros: How much.
    """
    return f"{ctx.deps.customer} got {euros} for {why}"


def is_much(context, given, id):
    return given["euros"] > 9


@agents.function_tool(name_override="refund", needs_approval=is_much)
def openai_refund(ctx: agents.RunContextWrapper[Shop], euros: int, why: str = "none") -> str:
    """Pay back.

    Args:
        euros: How much.
    """
    if why == "silent":
        raise TimeoutError
    return f"{ctx.context.customer} got {euros} for {why}"


@tool("refund", parse_docstring=True)
def langchain_refund(euros: int, runtime: ToolRuntime[Shop], why: str = "none") -> str:
    """Pay back.

    Args:
        euros: How much.
    """
    return f"{runtime.context.customer} got {euros} for {why}"


async def only_for_bob(ctx, definition):
    return definition if ctx.deps.customer == "Bob" else None


pydantic_refund = pydantic_ai.Tool(by_pydantic, name="refund")
careful_refund = pydantic_ai.Tool(by_pydantic, name="refund", requires_approval=True)
hidden_refund = pydantic_ai.Tool(by_pydantic, name="refund", prepare=only_for_bob)
simple_refund = Tool("refund", lambda text: f"Got {text}.", "Pay back.")
agent_refund = agents.Agent(name="a").as_tool("refund", "Pay back.")
'''
NAMES = ["pydantic", "openai", "langchain"]
TEAM = "name: shop\nsupervisor: {merge: collect}\nworkers:\n"
TEAM += "".join(
    f'  {n}: {{tools: ["tools.py:{n}_refund"]}}\n' for n in [*NAMES, "careful", "hidden", "simple"]
)


def run(cluster, worker):
    return cluster.run(plan=[subtask("s", worker)], context={"customer": "Ada"})


@pytest.mark.parametrize("worker", NAMES)
def test_it_has_its_own_name_and_schema_and_gets_the_context(running, model, worker):
    calls = call("refund", euros="lots"), call("refund", euros=5)
    model.worker = steps(*calls, lambda asked: asked.last)
    job = run(running, worker)
    assert (
        job.subtasks[0].output == "Ada got 5 for none" and "Wrong arguments" in model.asked[1].last
    )
    offered = model.asked[0].body["tools"][0]["function"]
    assert offered["description"].startswith("Pay back.")
    assert offered["parameters"]["properties"].keys() == {"euros", "why"}
    assert offered["parameters"]["properties"]["euros"]["description"] == "How much."
    assert [(e.tool, e.arguments) for e in job.effects] == [("refund", {"euros": 5, "why": "none"})]


@pytest.mark.parametrize("worker", ["careful", "openai"])
def test_its_own_flag_or_rule_asks_for_approval(running, model, worker):
    model.worker = steps(call("refund", euros=500), lambda asked: asked.last)
    [request] = (job := run(running, worker)).requests
    running.client.approve(request.id, arguments={"euros": 400})
    assert running.wait(job.id).subtasks[0].output.endswith("Ada got 400 for none")


def test_an_error_that_its_framework_would_turn_into_text_leaves_the_outcome_unknown(
    running, model
):
    model.worker = steps(call("refund", euros=1, why="silent"), "Done.")
    assert [each.state for each in run(running, "openai").effects] == ["unknown"]


def test_a_tool_that_its_framework_would_hide_does_not_run(running, model):
    model.worker = steps(call("refund", euros=1), lambda asked: asked.last)
    assert "not enabled for this job" in run(running, "hidden").subtasks[0].output


@pytest.mark.parametrize(
    ("tools", "said"),
    [
        ("tools.py:agent_refund", "it is an agent"),
        ("tools.py:openai_refund, tools.py:careful_refund", 'both named "refund"'),
    ],
)
def test_what_cannot_work_is_refused_as_the_worker_starts(cluster, tools, said):
    ran = cluster.team(f"workers: {{w: {{tools: [{tools}]}}}}", CODE).cli("worker")
    assert ran.status == 2 and said in ran.stderr


def test_a_langchain_tool_of_one_text_takes_that_text(running, model):
    model.worker = steps(call("refund", __arg1="A-1"), lambda asked: asked.last)
    assert run(running, "simple").subtasks[0].output == "Got A-1."
