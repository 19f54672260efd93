"""A team that pays in every way there is. Each payment leaves a line in the marks "paid"."""

import re

from harness.model import call, delegate, finish, subtask

TEAM = """
name: till
workers:
  clerk:
    tools:
      - tools.py:post
      - tools.py:charge
      - {use: "tools.py:refund", approval: true}
      - {use: "tools.py:wire", approval: "tools.py:is_large"}
      - {use: "tools.py:tip", duplicates: allow}
      - {use: "tools.py:apart", process: true}
      - {use: "tools.py:look", repeatable: true}
  writer: {description: Has no tools.}
  book: {function: "tools.py:book", approval: true, timeout: 1}
  once: {function: "tools.py:book", repeatable: false, output: {type: string}}
  plain: {function: "tools.py:overlap", timeout: 0.5, tries: 2}
  program: {command: [sh, -c, "echo program >> paid.marks; exit 1"], repeatable: false}
  echo: {function: "tools.py:echo"}
  office: {team: office}
"""
FILES = {"office/team.yaml": "name: office\nworkers: {clerk: {tools: [../tools.py:charge]}}"}
CODE = """
from decimal import Decimal
from typing import Annotated
from pydantic import AfterValidator
from chordal import NoEffectError

def pay(to, euros=5):
    if to == "nobody":
        mark("refused")
        raise NoEffectError("There is no such account.")
    if to == "retry":
        mark("refused")
        from pydantic_ai import ModelRetry  # Slow, and each isolated call would pay for it.

        raise ModelRetry("Name an account.")
    count = mark("paid", f"{to} {euros}")
    if to == "flaky" and not (HERE / "mended.released").exists():
        raise TimeoutError("The bank did not answer.")
    if to == "slow":
        hold("slow")
    return f"Receipt {count}."

def post(to: str) -> str:
    return pay(to)

apart = post

def charge(to: str, idempotency_key: str, euros: int = 5) -> str:
    'A service that honours its key.'
    mark("keys", idempotency_key)
    if (HERE / "keys.marks").read_text().count(idempotency_key) > 1:
        return "Known already."
    return pay(to, euros)

def tip(to: str, idempotency_key: str) -> str:
    return charge(to, idempotency_key)

def not_13(euros):
    assert euros != 13, "unlucky"
    return euros

def refund(
    to: str,
    euros: Annotated[int, AfterValidator(not_13)] = 5,
    note: str | None = None,
    rate: Decimal | None = None,
) -> str:
    mark("extras", f"{note!r} {rate}")
    return pay(to, euros)

def wire(to: str, euros: int = 5) -> str:
    return pay(to, euros)

def is_large(euros):
    return euros > 100

def look(to: str) -> str:
    return f"Looked {mark('looked')} times."

def book(assignment):
    if assignment.workspace:
        Path(assignment.workspace, "receipt.txt").write_text("paid")
    return pay(assignment.input)

def overlap(assignment):
    mark("runs", "began")
    hold("overlap")
    mark("runs", "ended")

def echo(assignment):
    return [assignment.input, assignment.failures]
"""


def goal_of(asked):
    return re.findall(r"(?m)^Goal: (.*)", asked.prompt)[-1]


def one_subtask(asked):
    """The goal is the clerk's instruction, and the clerk's result is the answer."""
    if asked.step:
        return finish("", include=["*"])
    return delegate(subtask("a", "clerk", goal_of(asked)))


def one_call(asked):
    """The instruction starts with a tool and whom it pays."""
    tool, to = asked.prompt.split()[:2]
    return asked.last if asked.step else call(tool, to=to)


def script(model):
    model.supervisor, model.worker = one_subtask, one_call


def states(effects):
    return [each.state for each in effects]
