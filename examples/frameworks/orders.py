"""A LangGraph graph with a tool that reads the run's context."""

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from shop import ORDERS, Customer


@tool
def find_order(order: str, runtime: ToolRuntime[Customer]) -> dict | str:
    """Look up one of the customer's orders by its number."""
    return ORDERS.get((runtime.context.name, order), "The customer has no such order.")


graph = create_agent(
    "openai:gpt-6-luna",
    [find_order],
    system_prompt="Look the order up, and say what you find.",
    context_schema=Customer,
)
