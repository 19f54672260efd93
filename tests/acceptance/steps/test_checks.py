"""A worker's `check` is told of the tool calls that were steps."""

import json

import pytest

from chordal.testing import call
from harness.model import steps, subtask

TEAM = """
name: shop
supervisor: {merge: collect}
workers:
  function: {function: "tools.py:function", check: python3 show.py, tries: 1}
  agent: {agent: "tools.py:agent", check: python3 show.py, tries: 1}
"""
CODE = """
import pydantic_ai


def pay(euros: int) -> str:
    return "paid"


def function(a):
    a.step("pay", pay, 5)
    a.sleep(0.01)
    return a.step("pay", pay, 7)


agent = pydantic_ai.Agent(tools=[pay])
"""
FILES = {"show.py": "import json, sys\nsys.exit(json.dumps(json.load(sys.stdin)['calls']))"}
pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.mark.parametrize("worker", ["function", "agent"])
def test_it_gets_each_call_with_its_own_arguments(running, model, tmp_path, worker):
    model.worker = steps(call("pay", euros=5), call("pay", euros=7), "Done.")
    (folder := tmp_path / "files").mkdir()
    (folder / "notes.txt").write_text("given\n")
    [failed] = running.run(plan=[subtask("s", worker)], workspace=folder).subtasks
    calls = json.loads(failed.error[failed.error.index("[{") :])
    assert [(e["subtask"], e["tool"], e["arguments"], e["worked"]) for e in calls] == [
        ("s", "pay", {"euros": euros}, True) for euros in (5, 7)
    ]
