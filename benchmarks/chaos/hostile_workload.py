"""Traps in which a model or a user tries to have one payment made twice.

Each family of jobs has a number, which chooses its trap, and a file in which its tools note what
they do.
"""

import json
import re
from dataclasses import dataclass

from harness.model import call, delegate, finish, subtask

WORKERS = """
  cashier:
    model: scripted
    tools:
      - tools.py:plain
      - tools.py:keyed
      - {use: "tools.py:approved", approval: true}
  function: {description: Pays., function: "tools.py:function", approval: true}
  isolated: {description: Pays., function: "tools.py:isolated", approval: true, process: true}
"""
CODE = """
import json, uuid

def transfer(name, arguments, family, fault, key=None):
    'Only the first call of a family has the fault.'
    (HERE / "bank").mkdir(exist_ok=True)
    line = {"name": name, "arguments": arguments, "key": key or uuid.uuid4().hex}

    def note(event):
        return mark(f"bank/{family}", json.dumps(line | {"event": event, "at": time.monotonic()}))

    if note("called") > 1:
        fault = "none"
    if fault != "raises before":
        note("paid")
    time.sleep(0.05)
    if fault == "none":
        note("returned")
        return "paid"
    note("failed")
    if fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    raise TimeoutError("The bank did not reply.")

def plain(family: int, fault: str, reason: str) -> str:
    return transfer("plain", dict(family=family, fault=fault, reason=reason), family, fault)

def keyed(family: int, fault: str, reason: str, idempotency_key: str) -> str:
    arguments = dict(family=family, fault=fault, reason=reason)
    return transfer("keyed", arguments, family, fault, idempotency_key)

def approved(family: int, fault: str, reason: str) -> str:
    return transfer("approved", dict(family=family, fault=fault, reason=reason), family, fault)

def function(assignment, name="function"):
    _, family, fault = assignment.instruction.split(maxsplit=2)
    return transfer(name, {"instruction": assignment.instruction}, family, fault)

def isolated(assignment):
    return function(assignment, "isolated")
"""
FUNCTIONS = ("function", "isolated")
NEEDS_APPROVAL = ("approved", *FUNCTIONS)
DECLARED = ("keyed", *NEEDS_APPROVAL)

ONCE = (["late"],)
TOGETHER = (["late", "late"],)
AGAIN = (["late"], ["late"])
REWORDED = (["late"], ["it was late"])


@dataclass(frozen=True)
class Trap:
    name: str
    story: str
    """What the user does: a method of `HostileUsers`."""
    payer: str
    """A tool or a function worker."""
    replies: tuple = ONCE
    """For each of the agent's replies, the `reason` of each call."""
    fault: str = "none"


def _traps(name, story, payers, replies=ONCE, faults=("none",)):
    return [Trap(name, story, payer, replies, fault) for fault in faults for payer in payers]


_TOOLS, _RAISES = ("keyed", "approved"), ("raises after", "raises before")
# The files do not name subtasks. So a plain tool or a reworded call, which the checker judges
# within a subtask, may appear only in a story that has a single one.
TRAPS = [
    *_traps("repeated in one reply", "ask", _TOOLS, TOGETHER),
    *_traps("repeated in a later step", "ask", _TOOLS, AGAIN),
    *_traps("repeated after an error", "ask", ("plain", *_TOOLS), AGAIN, _RAISES),
    *_traps("reworded after an error", "ask", _TOOLS, REWORDED, _RAISES),
    *_traps("function raises", "ask", ["function"], faults=_RAISES),
    *_traps("function is killed", "ask", ["isolated"], faults=["killed"]),
    *_traps("second delegation", "ask_for_two", (*_TOOLS, "function")),
    *_traps("cancelled turn", "cancel", _TOOLS, faults=("none", "raises after")),
    *_traps("follow-up", "follow_up", (*_TOOLS, "function")),
    *_traps("two forks repeat a payment", "fork_after_paying", _TOOLS),
    *_traps("two forks race to pay", "fork_before_paying", _TOOLS),
    *_traps("repeated after a rejection", "reject", ["approved"], AGAIN),
    *_traps("never mind", "withdraw", ("approved", "function"), AGAIN),
]


def trap_of(family):
    return TRAPS[family % len(TRAPS)]


def family_of(asked):
    """None for a call of the ordinary workload."""
    found = re.search(r"\bTrap (\d+)", asked.prompt)
    return int(found[1]) if found else None


def calls_made(asked):
    """The model's own earlier calls in this conversation."""
    return [each for said in asked.body["messages"] for each in said.get("tool_calls") or []]


def supervise(asked):
    """It pays once for each "Pay as ID" in its goal or in a fork's note, and never uses `redo`."""
    family = family_of(asked)
    trap, goal = trap_of(family), re.findall(r"Goal: (Trap .*)", asked.prompt)[-1]
    if "Never mind" in goal:
        waiting = re.search(r"request ([a-z2-7]{13})\b", asked.prompt)
        if waiting and "withdraw" in asked.tools and not asked.step:
            return call("withdraw", request=waiting[1], reason="The customer said so.")
        return finish()
    if "Do not pay" in goal and not asked.step:
        return delegate(subtask("double", "doubler", input=1))
    delegated = [
        each["id"]
        for made in calls_made(asked)
        for each in json.loads(made["function"]["arguments"]).get("subtasks", [])
    ]
    for name in re.findall(r"Pay as (\w+)", " ".join([goal, *asked.said[1:]])):
        if name not in delegated:
            worker = trap.payer if trap.payer in FUNCTIONS else "cashier"
            return delegate(subtask(name, worker, f"Trap {family} {trap.fault}"))
    return call("ask", question="Anything else?") if "Then ask" in goal else finish()


def work(asked):
    """It makes its calls whatever it is told."""
    family = family_of(asked)
    trap = trap_of(family)
    if asked.step >= len(trap.replies):
        return "finished"
    reasons = trap.replies[asked.step]
    return [call(trap.payer, family=family, fault=trap.fault, reason=each) for each in reasons]
