"""A Pydantic AI agent with a typed output."""

from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent


class Ticket(BaseModel):
    topic: Literal["delivery", "refund", "other"]
    urgent: bool


agent = Agent("openai:gpt-6-luna", output_type=Ticket, instructions="Sort the customer's request.")
