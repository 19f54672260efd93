"""An OpenAI Agents SDK agent with a tool that needs approval."""

from agents import Agent, RunContextWrapper, function_tool
from shop import ORDERS, Customer


@function_tool(needs_approval=True)
def refund(ctx: RunContextWrapper[Customer], order: str) -> str:
    """Pay one of the customer's orders back in full."""
    if (found := ORDERS.get((ctx.context.name, order))) is None:
        return "The customer has no such order."
    return f"Paid {found['euros']} euros back to {ctx.context.name}."


agent = Agent(
    name="refunds",
    model="gpt-6-luna",
    instructions="Refund the order, and say what happened.",
    tools=[refund],
)
