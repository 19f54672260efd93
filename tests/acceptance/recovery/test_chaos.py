"""Short seeded runs of the chaos benchmark."""

import json
import subprocess
import sys

import pytest

from harness.paths import ROOT

pytestmark = pytest.mark.timeout(400)
CHAOS = ROOT / "benchmarks" / "chaos"
SPLIT = ("--only", "isolate primary with all clients", "--faults", "1")


def chaos(*words, users=3, hostile_users=0):
    words += ("--users", str(users), "--hostile-users", str(hostile_users))
    words += ("--down-after-ms", "1000")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, CHAOS, *words], **pipes) as process:
        try:
            printed, complaints = process.communicate()
        finally:
            process.terminate()  # A kill would leave its hosts and disks behind.
    if process.returncode == 77:
        pytest.skip(complaints)
    assert printed, complaints
    found = json.loads(printed)
    assert found["jobs"] > 0
    return found


def test_random_kills_and_freezes_lose_nothing_and_hostile_users_get_nothing_paid_twice():
    # It takes 51 jobs to set each trap once.
    words = "--one-redis", "--faults", "8", "--seed", "4", "--hostile-jobs", "55", "--store"
    found = chaos(*words, users=1, hostile_users=6)
    assert found["jobs"] > found["hostile"]["jobs"] >= 55
    assert [trap for trap, times in found["hostile"]["traps sprung"].items() if not times] == []
    assert found["examples"] == {}


def test_nor_do_failovers_partitions_full_disks_and_upgrades():
    # With this seed, the first fault kills the primary until it has been replaced.
    found = chaos("--faults", "10", "--seed", "9", users=2)
    assert found["examples"] == {}
    assert found["failovers"] > 0


def test_nor_does_a_primary_that_is_cut_off_with_all_its_clients():
    assert chaos(*SPLIT)["examples"] == {}


def test_the_checker_finds_lost_writes_there_if_no_replica_is_awaited():
    lost = chaos(*SPLIT, "--replicas", "0", "--drain", "30", users=6)["violations"]
    assert lost["jobs lost"] + lost["verdicts lost"] + lost["side effects repeated"] > 0
