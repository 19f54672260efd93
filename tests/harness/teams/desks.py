"""One help desk, written for each framework as its own docs would have it. None knows Chordal."""

COMMON = """
from dataclasses import dataclass

URL = "MODEL_URL/v1"


@dataclass
class Shop:
    customer: str = "nobody"


class Ticket(BaseModel):
    topic: str


def look_up_order(customer, order):
    mark("lookups", order)
    if order == "together":
        while len((HERE / "lookups.marks").read_text().split()) < 2:
            time.sleep(0.01)
    return f"{order} is {customer}'s"


def pay_back(order, euros):
    if mark("refunds", f"{order} {euros}") == 1 and os.environ.get("HOLD") == "refund":
        hold("refund")
    if order == "silent":
        raise TimeoutError("The bank is silent.")
    return f"paid {euros}"


def ask_directly():
    import openai

    client = openai.OpenAI(base_url=URL)
    said = [{"role": "user", "content": "Hi"}]
    reply = client.chat.completions.create(model="raw", messages=said)
    return reply.choices[0].message.content
"""
PYDANTIC = '''
from pydantic_ai import Agent, ApprovalRequired, RunContext
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from tools import *

expert = Agent("openai-chat:expert", instructions="You are the expert.")
desk = Agent("openai-chat:desk", deps_type=Shop)


@desk.instructions
def today():
    return f"You are the desk. It is {time.time()}."


@desk.tool
def lookup(ctx: RunContext[Shop], order: str) -> str:
    """Find an order."""
    return look_up_order(ctx.deps.customer, order)


@desk.tool_plain
def refund(order: str, euros: int) -> str:
    """Pay a little back."""
    return pay_back(order, euros)


@desk.tool_plain(requires_approval=True)
def refund_all(order: str, euros: int) -> str:
    """Pay much back."""
    return pay_back(order, euros)


@desk.tool_plain
async def consult(input: str) -> str:
    """Ask the expert."""
    return (await expert.run(input)).output


@desk.tool_plain
def raw() -> str:
    """Ask a model past the framework."""
    return ask_directly()


typed = Agent("openai-chat:desk", output_type=Ticket)
responses = Agent("openai-responses:desk", tools=[refund])
provider = AnthropicProvider(base_url="MODEL_URL", api_key="k")
claude = Agent(AnthropicModel("claude-haiku-5-5", provider=provider), tools=[refund])
falls_back = Agent(FallbackModel("openai-chat:first", "openai-chat:desk"))
'''
OPENAI = '''
from agents import Agent, OpenAIChatCompletionsModel, RunContextWrapper, function_tool
from openai import AsyncOpenAI
from tools import *


def chat(name):
    return OpenAIChatCompletionsModel(name, AsyncOpenAI(base_url=URL))


@function_tool
def lookup(ctx: RunContextWrapper[Shop], order: str) -> str:
    """Find an order."""
    return look_up_order(ctx.context.customer, order)


@function_tool
def refund(order: str, euros: int) -> str:
    """Pay a little back."""
    return pay_back(order, euros)


@function_tool(needs_approval=True)
def refund_all(order: str, euros: int) -> str:
    """Pay much back."""
    return pay_back(order, euros)


@function_tool
def raw() -> str:
    """Ask a model past the framework."""
    return ask_directly()


expert = Agent(name="expert", instructions="You are the expert.", model=chat("expert"))
desk = Agent(
    name="desk",
    instructions=lambda ctx, agent: f"You are the desk. It is {time.time()}.",
    model=chat("desk"),
    tools=[lookup, refund, refund_all, raw, expert.as_tool("consult", "Ask the expert.")],
)
typed = Agent(name="typed", model=chat("desk"), output_type=Ticket)
responses = Agent(name="responses", model="desk", tools=[refund])
'''
LANGGRAPH = '''
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, dynamic_prompt
from langchain.agents.structured_output import ProviderStrategy
from langchain.tools import ToolRuntime, tool
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from tools import *


def chat(name, **more):
    return ChatOpenAI(model=name, base_url=URL, **more)


@tool
def lookup(order: str, runtime: ToolRuntime[Shop]) -> str:
    """Find an order."""
    return look_up_order(runtime.context.customer, order)


@tool
def refund(order: str, euros: int) -> str:
    """Pay a little back."""
    return pay_back(order, euros)


@tool
def refund_all(order: str, euros: int) -> str:
    """Pay much back."""
    return pay_back(order, euros)


@tool
def consult(input: str) -> str:
    """Ask the expert."""
    return expert.invoke({"messages": [("user", input)]})["messages"][-1].text


@tool
def raw() -> str:
    """Ask a model past the framework."""
    return ask_directly()


@dynamic_prompt
def today(request):
    return f"You are the desk. It is {time.time()}."


expert = create_agent(chat("expert"), system_prompt="You are the expert.")
desk = create_agent(
    chat("desk"),
    [lookup, refund, refund_all, consult, raw],
    middleware=[today, HumanInTheLoopMiddleware({"refund_all": True})],
    context_schema=Shop,
)
typed = create_agent(chat("desk"), response_format=ProviderStrategy(Ticket))
responses = create_agent(chat("desk", use_responses_api=True), [refund])
haiku = ChatAnthropic(model="claude-haiku-5-5", base_url="MODEL_URL", api_key="k")
claude = create_agent(haiku, [refund])
falls_back = create_agent(chat("first").with_fallbacks([chat("desk")]))
'''
SOURCES = {"pydantic": PYDANTIC, "openai": OPENAI, "langgraph": LANGGRAPH}
FILES = {f"with_{name}.py": text for name, text in SOURCES.items()}


def workers(*agents, frameworks=SOURCES, more=""):
    """Lines of a team file. Each is named as in "openai-desk"."""
    return "".join(
        f'  {name}-{agent}: {{agent: "with_{name}.py:{agent}"{more}}}\n'
        for name in frameworks
        for agent in agents
        if f"\n{agent} = " in SOURCES[name]
    )
