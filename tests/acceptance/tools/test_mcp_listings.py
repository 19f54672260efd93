"""An agent gets all of an MCP server's tools, as they are now, and as the server marks them."""

import json
import sys

import pytest

from harness.model import call, steps, subtask
from harness.paths import ROOT
from harness.providers.formats import Reply

SCRIPT = str(ROOT / "tests/harness/mcp_servers/changing.py")
SERVERS = {
    "old": ["2025", "pages"],
    "new": ["2026", "pages"],
    "again": ["2025", "again"],
    "refuses": ["2025", "refuses"],
}
CONFIG = {
    name: {"command": sys.executable, "args": [SCRIPT, *how]} for name, how in SERVERS.items()
}
FILES = {".mcp.json": json.dumps({"mcpServers": CONFIG})}
TEAM = json.dumps(
    {
        "name": "listings",
        "import": [".mcp.json"],
        "models": {"claude": {"name": "anthropic:claude-sonnet-5-5", "base_url": "MODEL_URL"}},
        "supervisor": {"merge": "collect"},
        "workers": {n: {"tools": [f"mcp__{n}"], "model": "claude", "tries": 1} for n in SERVERS},
    }
)


def run(running, server):
    return running.run(plan=[subtask("a", server)])


@pytest.mark.parametrize(("server", "more"), [("old", ["second"]), ("again", []), ("refuses", [])])
def test_an_empty_cursor_is_followed_once(running, model, server, more):
    assert run(running, server).state == "done"
    names = [name.rpartition("__")[2] for name in model.asked[0].tools]
    assert [name for name in names if name != "unlocked"] == ["unlock", "grant", "hinted", *more]


@pytest.mark.parametrize("server", ["old", "new"])
def test_a_tool_that_a_server_adds_is_offered_in_the_same_conversation(running, model, server):
    def thought_and(tool):
        return Reply(thinking="Hm.", calls=[call(f"mcp__{server}__{tool}")])

    model.worker = steps(thought_and("unlock"), thought_and("unlocked"), "Done.")
    assert run(running, server).answer == ["Done."]
    assert running.marks("called") == ["unlock", "unlocked"]
    assert model.errors == []


def test_a_tool_that_requires_a_person_waits_for_one(running, model):
    model.worker = steps(call("mcp__old__hinted"), call("mcp__old__grant"), "Done.")
    job = running.submit(plan=[subtask("a", "old")])
    [request] = running.wait(job).requests
    assert (request.tool, running.marks("called")) == ("mcp__old__grant", ["hinted"])
    running.client.approve(request.id)
    assert (running.wait(job).state, running.marks("called")) == ("done", ["hinted", "grant"])


def test_a_server_is_told_its_project(running, model):
    model.worker = steps(call("mcp__old__hinted"), lambda asked: asked.last)
    assert run(running, "old").answer == [str(running.folder)]
