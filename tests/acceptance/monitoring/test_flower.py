"""Flower on a running cluster, read in a real browser."""

import asyncio
import json
import os
import signal
import socket

import pytest

from chordal.local import daemon
from chordal.local.process_supervisor import ProcessSupervisor
from chordal.monitoring.flower import check_address
from chordal_cluster.settings import Settings
from chordal_schemas.errors import InputError
from harness import browser
from harness.model import subtask
from harness.waiting import free_port, until
from harness.web import EVERY_TASK, fetch

TEAM = """
name: shop
supervisor: {merge: collect, allow_failures: 1}
workers:
  packer: {description: Packs., function: tools.py:pack, tries: 1}
  driver: {description: Drives., function: tools.py:pack}
"""
CODE = """
def pack(assignment):
    if assignment.input == "private fault":
        raise ValueError(assignment.input)
    if assignment.input == "hold":
        mark("held")
        hold("pack")
    return "private result"
"""
LOGIN = "operator:open sesame"


def start_flower(cluster, **variables):
    port = free_port()
    process = cluster.spawn("flower", "--port", port, **variables)
    until(lambda: fetch(port, "/healthcheck") or not process.alive)
    assert process.alive, process.log
    return process, port


def tasks(port):
    found = json.loads(fetch(port, EVERY_TASK).text)["data"]
    assert "private" not in json.dumps(found)
    return {(task["name"], task["kwargs"]): task["state"] for task in found}


def processes(port):
    return json.loads(fetch(port, "/workers?json=1").text)["data"]


def test_flower_shows_processes_queues_and_tasks_but_no_goal_or_result(cluster):
    cluster.team(TEAM, CODE)
    flower, port = start_flower(cluster, FLOWER_INSPECT_TIMEOUT=200)
    _, packer = cluster.start("packer")
    plan = [
        subtask("box", "packer", "private instruction"),
        subtask("crate", "packer", input="private fault"),
        *(subtask(f"trip-{n}", "driver") for n in range(7)),
    ]

    with browser.chromium() as chromium, browser.tab(chromium) as page:

        def look(path, rows):
            page.goto(f"http://127.0.0.1:{port}{path}")
            page.locator(f"{rows} tbody td:nth-child(2)").first.wait_for()
            assert "private" not in page.content()
            if folder := os.environ.get("PICTURES"):
                page.screenshot(path=f"{folder}/flower-{path.strip('/')[:6]}.png")
            return browser.table(page, f"{rows} tbody tr")

        until(lambda: len(processes(port)) == 2)
        name = packer.log.partition(" is ready")[0].split()[-1]
        assert name in [row[0] for row in look("/", "#workers-table")]

        job = cluster.submit("private goal", plan=plan)
        expected = {
            ("shop.plan", f"job {job}"): "SUCCESS",
            ("shop.packer", f"job {job}, subtask box"): "SUCCESS",
            ("shop.packer", f"job {job}, subtask crate"): "FAILURE",
            ("shop.driver", f"job {job}, subtask trip-0"): "PENDING",
        }
        until(lambda: tasks(port).items() >= expected.items())
        queues = {row[0]: row[3:5] for row in look("/broker", "#queue-table")}
        assert queues == {
            "shop.supervisor": ["0", "1"],
            "shop.packer": ["0", "1"],
            "shop.driver": ["7", "0"],
        }

        cluster.worker("driver")
        assert cluster.wait(job).state == "done"
        until(lambda: tasks(port).get(("shop.merge", f"job {job}")) == "SUCCESS")
        assert len(look("/tasks", "#tasks-table")) == 11
        (failed,) = look("/tasks?state=FAILURE", "#tasks-table")
        assert failed[5] == name
        assert failed[:3] == ["shop.packer", f"job {job}, subtask crate", "FAILURE"]
        page.locator("#tasks-table a[href^='/task/']").first.click()
        page.get_by_text(f"See: chordal status {job}").wait_for()
        assert "private" not in page.content()

    until(lambda: "shop.packer" in fetch(port, f"/worker/{name}").text)
    assert fetch(port, "/api/workers").status == 200
    assert fetch(port, "/").getheader("Access-Control-Allow-Origin") is None
    assert fetch(port, f"/api/worker/shutdown/{name}", method="POST").status == 401
    flower.signal(signal.SIGTERM)
    assert flower.wait().status == 0


def test_subtasks_that_end_with_no_worker_to_say_so_end_in_flower_too(cluster):
    _, port = start_flower(cluster.team(TEAM, CODE))
    _, worker = cluster.start()
    until(lambda: len(processes(port)) == 2)
    crashed, cancelled = (cluster.submit(plan=[subtask("a", "packer", input="hold")]) for _ in "12")
    started = {
        (("shop.packer", f"job {job}, subtask a"), "STARTED") for job in (crashed, cancelled)
    }
    until(lambda: len(cluster.marks("held")) == 2 and started <= tasks(port).items())
    # As if it had taken four processes with it already, so that the next crash fails it.
    cluster.redis.client.hset(f"chordal:shop:job:{crashed}:work:1", "streak", 4)
    worker.kill()
    cluster.client.cancel(cancelled)

    expected = {
        ("shop.packer", f"job {crashed}, subtask a"): "FAILURE",
        ("shop.packer", f"job {cancelled}, subtask a"): "REVOKED",
    }
    until(lambda: tasks(port).items() >= expected.items())
    assert cluster.states(crashed) == {"a": "failed"}


def test_with_a_login_flower_asks_for_it_and_still_controls_nothing(cluster):
    _, port = start_flower(cluster.team(TEAM, CODE), FLOWER_BASIC_AUTH=LOGIN)
    for path in ("/", "/tasks", "/broker", "/metrics", "/api/workers", "/api/queues/length"):
        assert fetch(port, path).status == 401
        assert fetch(port, path, "operator:wrong").status == 401
        assert fetch(port, path, LOGIN).status == 200
    assert fetch(port, "/api/task/revoke/any", LOGIN, "POST").status == 403


@pytest.mark.parametrize(
    ("login", "said"),
    [(None, "only with a login"), ("operator:", "should be"), ("a:b,", "should be")],
)
def test_flower_refuses_any_address_but_loopback_without_a_login(cluster, login, said):
    ran = cluster.team(TEAM, CODE).cli("flower", "--address", "0.0.0.0", FLOWER_BASIC_AUTH=login)
    assert ran.status == 2
    assert said in ran.stderr


def test_with_a_login_any_address_is_allowed(monkeypatch):
    with pytest.raises(InputError):
        check_address("0.0.0.0")
    monkeypatch.setenv("FLOWER_BASIC_AUTH", LOGIN)
    check_address("0.0.0.0")


@pytest.mark.parametrize("command", ["flower", "metrics"])
def test_a_port_that_is_taken_is_named(cluster, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ran = cluster.team(TEAM, CODE).cli(command, "--port", port)
    assert ran.status == 2
    assert f"Cannot listen on 127.0.0.1:{port}: Address already in use" in ran.stderr


def test_two_ups_at_once_each_get_a_flower_of_their_own(cluster, monkeypatch):
    """Both find the usual port free, since neither has started to listen."""
    monkeypatch.setenv("CHORDAL_HOME", str(cluster.root / "home"))
    monkeypatch.setitem(daemon.USUAL_PORTS, "flower", usual := free_port())
    settings = Settings.read(team=cluster.team(TEAM, CODE).folder)
    ups = [(ProcessSupervisor("shop", cluster.url, settings), {}) for _ in "ab"]

    async def start_both():
        try:
            await asyncio.gather(*(daemon._start_on_free_port(web, "flower", p) for web, p in ups))
        finally:
            for web, _ in ups:
                await web.stop(grace=0, cut_off=True)

    asyncio.run(start_both())
    assert sorted(ports["flower"] == usual for _, ports in ups) == [False, True]
