"""Agents use real MCP servers, which the tests start, hang and kill."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import redis

from harness.cluster import Cluster
from harness.mcp_servers.legacy import LegacyServer
from harness.model import Failure, call, steps
from harness.paths import ROOT
from harness.waiting import free_port, has_ended, until

SHOP = str(ROOT / "tests/harness/mcp_servers/shop.py")
TOKEN = "t0ken-of-the-shop"
TEAM = """
name: till
import: [.mcp.json, careful.md]
models: {claude: {name: "anthropic:claude-sonnet-5-5", base_url: MODEL_URL}}
supervisor: {merge: collect}
workers:
  clerk: {tools: [mcp__shop]}
  asker:
    tools: [{use: mcp__shop, approvers: finance}, {use: mcp__shop__refund, approval: true}]
  hasty: {tools: [mcp__quick__refund, mcp__quick__price]}
  remote: {tools: [mcp__http]}
  older: {tools: [mcp__sse__price]}
  legacy: {tools: [mcp__legacy], model: claude}
  seer: {tools: [mcp__shop__photo], model: claude}
  unlucky: {tools: [mcp__broken], tries: 1}
"""
CAREFUL = "---\nname: careful\ntools: mcp__shop__*\ndisallowedTools: mcp__shop__refund\n---\nLook."


@pytest.fixture(scope="module")
def shared(tmp_path_factory, model_server):
    made = Cluster(tmp_path_factory.mktemp("mcp"), model_server).team(TEAM)
    made.ports = {"streamable-http": free_port(), "sse": free_port(), "legacy": free_port()}
    stdio = {"command": sys.executable, "args": [SHOP], "env": {"SHOP_TOKEN": TOKEN}}
    servers = {
        "shop": stdio,
        "quick": stdio | {"timeout": 2},
        "http": {
            "url": f"http://127.0.0.1:{made.ports['streamable-http']}/mcp",
            "headers": {"Authorization": "Bearer ${SHOP_LOGIN:-none}"},
        },
        "sse": {"type": "sse", "url": f"http://127.0.0.1:{made.ports['sse']}/sse"},
        "legacy": {"url": f"http://127.0.0.1:{made.ports['legacy']}/mcp"},
        "broken": {"command": "sh", "args": ["-c", "echo no licence file >&2"]},
    }
    made.write(".mcp.json", json.dumps({"mcpServers": servers}))
    made.write("careful.md", CAREFUL)
    made.environment["SHOP_LOGIN"] = "l0gin-of-the-shop"
    _, made.serving = made.start()
    assert made.marks("start") == [], "a server was started before it was needed"
    yield made
    made.close()


@pytest.fixture
def till(shared, model):
    shared.reset()
    yield shared
    print(shared.logs())


@pytest.fixture
def listen(till):
    started = []

    def listen(transport):
        port = till.ports[transport]
        command = [sys.executable, SHOP, transport, str(port)]
        started.append(subprocess.Popen(command, cwd=till.folder))

        def accepts():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(accepts)
        return started[-1]

    yield listen
    for process in started:
        process.kill()
        process.wait()


def results(till, worker, *calls):
    """What the model is told, when it makes these calls one after another."""
    till.model.worker = steps(*calls, "Done.")
    job = till.run(plan=[{"worker": worker}])
    assert job.state == "done", job.error
    return till.model.by_workers[-1].results


def stored(till):
    """Every write that Redis took, and the logs."""
    with redis.Redis.from_url(till.redis.url) as client:
        folder = Path(client.config_get("dir")["dir"])
    written = b"".join(file.read_bytes() for file in folder.rglob("*.aof"))
    assert b"surroundings" in written
    return written.decode(errors="replace") + till.serving.log


def test_subtasks_share_one_server_and_get_its_tools_with_their_schemas(till, model):
    model.worker = steps(call("mcp__shop__price", item="tea"), lambda asked: asked.last)
    assert till.run(plan=[{"worker": "clerk"}] * 4).answer == ["tea costs 3"] * 4
    assert len(till.marks("start")) <= 1
    first = model.by_workers[0]
    assert "The price of an item." in first.text
    [long] = [name for name in first.tools if "stock_count" in name]
    assert len(long) == 64

    told = results(till, "clerk", call(long), call("mcp__shop__price", item="ghost"))
    assert told[0] == "12 in stock"
    assert told[1].startswith("The tool failed:")
    assert "no such item" in told[1]
    assert len(till.marks("start")) <= 1


def test_a_tool_that_an_agent_file_disallows_cannot_be_called(till):
    [told] = results(till, "careful", call("mcp__shop__refund", order="A"))
    assert "There is no tool" in told
    assert "mcp__shop__price" in told
    assert till.marks("refund") == []


def test_one_tool_of_a_server_can_need_approval(till, model):
    calls = call("mcp__shop__price", item="tea"), call("mcp__shop__refund", order="A")
    model.worker = steps(*calls, "Done.")
    job = till.run(plan=[{"worker": "asker"}])
    [request] = till.client.inbox()
    assert (job.state, request.tool, till.marks("refund")) == ("waiting", "mcp__shop__refund", [])
    assert request.group == "finance"
    till.client.approve(request.id)
    assert (till.wait(job.id).state, till.marks("refund")) == ("done", ["A"])


def test_a_server_gets_only_its_own_secrets_and_they_are_stored_nowhere(till):
    results(till, "clerk", call("mcp__shop__surroundings"))
    [seen] = till.marks("seen")
    assert json.loads(seen)["SHOP_TOKEN"] == TOKEN
    assert not json.loads(seen).keys() & {"OPENAI_API_KEY", "CHORDAL_REDIS_URL", "SHOP_LOGIN"}
    until(lambda: "shop: Token: [hidden]" in till.serving.log)
    assert TOKEN not in stored(till)


def test_a_call_that_hangs_times_out_and_the_server_is_replaced(till):
    hang = call("mcp__quick__refund", order="A", then="never")
    told = results(till, "hasty", hang, call("mcp__quick__price", item="tea"))
    assert "timed out after 2 s. It may have taken effect" in told[0]
    assert (told[1], till.marks("refund")) == ("tea costs 3", ["A"])
    first, second = till.marks("start")
    assert (has_ended(first), has_ended(second)) == (True, False)


def test_a_call_that_the_server_died_in_is_not_repeated_blindly_by_a_new_attempt(till, model):
    model.worker = steps(
        call("mcp__shop__refund", order="A", then="die"),
        lambda asked: asked.last if "last attempt" in asked.prompt else "",
    )
    job = till.run(plan=[{"worker": "clerk"}])
    assert "stopped during the call. It may have taken effect" in model.by_workers[1].last
    assert "stopped during the call" in job.requests[0].earlier[0].error
    till.client.cancel(job.id)
    assert till.marks("refund") == ["A"]


def test_a_read_only_call_is_repeated_and_a_death_between_calls_costs_nothing(till):
    def kill_then_refund(_):
        pid = till.marks("start")[-1]
        os.kill(int(pid), signal.SIGKILL)
        until(lambda: has_ended(pid))
        return call("mcp__shop__refund", order="A")

    told = results(till, "clerk", call("mcp__shop__price", item="poison"), kill_then_refund)
    assert (told, len(till.marks("poison"))) == (["poison costs 3", "refunded A"], 2)


def test_a_server_that_cannot_start_fails_the_subtask_with_what_it_printed(till):
    error = till.run(plan=[{"worker": "unlucky"}]).subtasks[0].error
    assert 'The MCP server "broken" cannot be started' in error
    assert "no licence file" in error


def test_an_http_server_gets_its_headers_and_is_used_again_after_it_dies(till, listen):
    server = listen("streamable-http")

    def restart_then_ask(_):
        server.wait()
        listen("streamable-http")
        return call("mcp__http__price", item="tea")

    dies = call("mcp__http__refund", order="A", then="die")
    told = results(till, "remote", call("mcp__http__surroundings"), dies, restart_then_ask)
    assert json.loads(till.marks("seen")[0])["authorization"] == "Bearer l0gin-of-the-shop"
    assert "It may have taken effect" in told[1]
    assert (told[2], till.marks("refund")) == ("tea costs 3", ["A"])
    assert "l0gin-of-the-shop" not in stored(till)


def test_a_result_of_megabytes_arrives_cut(till, listen):
    listen("streamable-http")
    [told] = results(till, "remote", call("mcp__http__catalogue"))
    assert (told[:7], told[-6:], len(told) < 101_000) == ("first x", "x last", True)


def test_an_odd_schema_is_adapted_and_a_session_refused_with_400_is_opened_again(till):
    def after_restart(asked):
        server.sessions.clear()
        name, _ = asked.body["tools"][0]["input_schema"]["properties"]
        return call("mcp__legacy__find", **{name: "new"})

    with LegacyServer(till.ports["legacy"]) as server:
        told = results(till, "legacy", call("mcp__legacy__find", ids=[1]), after_restart)
    assert (told, server.calls) == (["Found."] * 2, [{"ids": [1]}, {"$filter": "new"}])


def test_an_image_reaches_a_model_that_can_see_and_is_left_out_for_one_that_cannot(till, model):
    def look(asked):
        return Failure(500, "image input is not supported") if "UElD" in asked.text else "Done."

    results(till, "seer", call("mcp__shop__photo"))
    [result] = model.asked[-1].body["messages"][-1]["content"]
    assert result["content"][-1]["source"]["data"] == "UElDVFVSRQ=="
    assert "not shown" in results(till, "clerk", call("mcp__shop__photo"), look)[0]


def test_a_server_on_the_older_sse_transport_works(till, listen):
    listen("sse")
    assert results(till, "older", call("mcp__sse__price", item="tea")) == ["tea costs 3"]
    assert till.model.by_workers[0].tools == ["mcp__sse__price"]


def test_no_server_outlives_a_killed_worker_and_a_person_is_asked_about_its_call(till, model):
    model.worker = steps(call("mcp__shop__refund", order="A", then="strand"), "Done.")
    job = till.submit(plan=[{"worker": "clerk"}])
    until(lambda: till.marks("sleeper"))
    family = psutil.Process(till.serving.pid).children(recursive=True)
    servers = [each.pid for each in family if not has_ended(each.pid) and SHOP in each.cmdline()]
    assert servers
    till.serving.kill()
    until(lambda: all(map(has_ended, [*servers, *till.marks("sleeper")])))

    till.serving = till.worker()
    assert till.wait(job).state == "waiting"
    assert [request.kind for request in till.client.inbox()] == ["escalation"]
    assert till.marks("refund") == ["A"]
    till.client.cancel(job)


def test_structured_content_reaches_the_model_unless_the_text_repeats_it(till):
    told = results(till, "clerk", call("mcp__shop__count"), call("mcp__shop__price", item="tea"))
    assert told == ['1 row.\n{"rows": [{"lamps": 12}]}', "tea costs 3"]


def test_a_server_with_an_empty_url_is_an_error_only_if_a_worker_lists_it(cluster):
    cluster.write(".mcp.json", '{"mcpServers": {"later": {"type": "http", "url": ""}}}')
    team = "import: [.mcp.json]\nworkers: {w: {tools: [TOOL]}}"
    assert (
        "No worker uses it" in cluster.team(team.replace("TOOL", "Read")).client.team().warnings[0]
    )
    assert cluster.team(team.replace("TOOL", "mcp__later")).cli("team").status == 2


@pytest.mark.parametrize(("worker", "state"), [("clerk", "failed"), ("asker", "unknown")])
def test_an_error_reply_is_a_known_outcome_unless_the_tool_has_approval(till, model, worker, state):
    model.worker = steps(call("mcp__shop__refund", order="A", then="raise"), "Done.")
    job = till.run(plan=[{"worker": worker}])
    for request in job.requests:
        till.client.approve(request.id)
    assert [each.state for each in till.wait(job.id).effects] == [state]
