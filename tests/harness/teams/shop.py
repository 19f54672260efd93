"""A team for the server's tests. The goal's first word says what its supervisor does."""

import re

from harness.model import call, delegate, finish, subtask

TEAM = """
name: shop
description: Helps the customers of a lamp shop.
server: {upload_mb: 1, user_unfinished_jobs: 3}
workers:
  refunds:
    description: Refunds orders.
    tools: [{use: "tools.py:refund", approval: true}]
  writer: {description: Writes to customers., public_text: true}
  thinker: {description: Thinks in private.}
  clerk: {function: "tools.py:clerk"}
  slow: {function: "tools.py:slow"}
"""
CODE = """
def refund(euros: int, card: str) -> str:
    return f"Refund {mark('refund', f'{euros} {card}')} was made."

def clerk(assignment):
    if assignment.workspace:
        Path(assignment.workspace, "notes.html").write_text("<script>alert(1)</script>\\n")
    return {"input": assignment.input, "context": assignment.context}

def slow(assignment):
    mark("slow")
    hold("slow")
    return "Slowly."
"""
CARD = "4242-secret"


def goal_in(asked):
    return re.findall(r"(?m)^(?:Goal:\s*)?((?:Refund|Ask|Say|File|Wait|Fail)\b.*)", asked.prompt)[
        -1
    ]


def supervise(asked):
    goal = goal_in(asked)
    verb, _, rest = goal.partition(" ")
    if verb == "Fail":
        return finish("", success=False)
    if verb == "Ask" and not asked.step:
        return call("ask", question="Which colour?")
    if verb == "Ask" and asked.step > 1:
        return finish(asked.results[0])
    if verb != "Ask" and asked.step:
        return finish(rest or "Done.")
    worker = {"Refund": "refunds", "Wait": "slow"}.get(verb, "clerk")
    return delegate(subtask("a", worker, "The secret instruction."))


def work(asked):
    return asked.last if asked.step else call("refund", euros=400, card=CARD)


def script(model):
    model.supervisor, model.worker = supervise, work
