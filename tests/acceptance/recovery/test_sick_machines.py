"""A worker with a full disk, or no file descriptors, hands its work back and says why."""

import contextlib
import resource
import subprocess

import psutil
import pytest

from harness.model import subtask
from harness.waiting import until

TEAM = """
name: mill
supervisor: {merge: collect}
workers:
  saw: {function: "tools.py:saw", tries: 1}
  leaks: {function: "tools.py:leaks", tries: 1}
  hoards: {function: "tools.py:hoards", tries: 1, process: true}
"""
CODE = """
import sys, tempfile

def saw(assignment):
    mark("began")
    hold("go")
    with tempfile.TemporaryFile() as file:
        file.write(b"x" * 100_000)
    # Code that has run out of descriptors is isolated afterwards, in a child of its worker.
    return os.getppid() if "child_process" in sys.argv[0] else os.getpid()

KEPT = []

def leaks(assignment):
    import resource
    resource.setrlimit(resource.RLIMIT_NOFILE, (500, 500))
    files = KEPT if assignment.input == "for good" else []
    while True:
        files.append(open(os.devnull))

def hoards(assignment):
    if mark("hoarded") == 1:
        # The disk has room again as soon as this process has ended.
        KEPT.append(tempfile.TemporaryFile(buffering=0))
        KEPT[0].write(bytes(8 * 2**20))
    if assignment.input == "raise" and KEPT:
        raise ValueError("The traceback does not fit either.")
    return "done"
"""


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]).returncode:
        pytest.skip("it takes root to mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with contextlib.suppress(OSError):
        (folder / "filler").write_bytes(bytes(8 * 2**20))
    return (folder / "filler").unlink


def use_up_descriptors(process):
    limits = psutil.Process(process.pid).rlimit
    before = limits(resource.RLIMIT_NOFILE)
    limits(resource.RLIMIT_NOFILE, (psutil.Process(process.pid).num_fds() + 2, before[1]))
    return lambda: limits(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize("fault", ["its disk is full", "it is out of file descriptors"])
def test_a_sick_worker_hands_its_work_back_says_why_and_recovers(cluster, request, fault):
    disk = request.getfixturevalue("small_disk") if "disk" in fault else cluster.root / "tmp"
    cluster.write("files/notes.txt", "notes")
    cluster.team(TEAM, CODE).supervisor()
    sick = cluster.worker("--concurrency", 4, TMPDIR=disk)
    plan = [subtask(f"s{n}", "saw") for n in range(20)]
    job = cluster.submit(plan=plan, workspace=cluster.folder / "files")
    until(lambda: len(cluster.marks("began")) == 4)
    cure = fill(disk) if "disk" in fault else use_up_descriptors(sick)
    until(lambda: cluster.client.workers()[1].sick)
    cluster.release("go")

    until(lambda: f"None is left: {fault}" in cluster.cli("status", job).stdout)
    assert f"takes no work: {fault}" in cluster.cli("workers").stdout
    assert f"takes no work: {fault}" in cluster.cli("doctor").stdout
    healthy = cluster.worker()
    done = cluster.wait(job)
    assert {(each.state, each.attempts) for each in done.subtasks} == {("done", 1)}
    assert done.answer[4:] == [healthy.pid] * 16

    healthy.kill()
    cure()
    assert cluster.run(plan=plan[:1]).answer == [sick.pid]
    assert cluster.client.workers()[1].sick == []


@pytest.mark.parametrize(("how", "sick"), [("until it fails", 0), ("for good", 1)])
def test_code_that_uses_up_all_descriptors_fails_and_takes_at_most_one_process(cluster, how, sick):
    cluster.team(TEAM, CODE).start()
    cluster.worker()
    job = cluster.run(plan=[subtask("a", "leaks", input=how)])
    assert "Too many open files" in job.subtasks[0].error
    until(lambda: len(cluster.client.workers()[1].sick) == sick)


def test_a_job_too_large_for_one_workers_disk_waits_for_another(cluster, small_disk):
    cluster.write("files/big.txt", "x" * 5 * 2**20)
    cluster.team(TEAM, CODE).supervisor()
    cluster.release("go")
    small = cluster.worker(TMPDIR=small_disk)
    job = cluster.submit(plan=[subtask("a", "saw")], workspace=cluster.folder / "files")
    until(lambda: "its disk is full" in "".join(cluster.client.status(job).blocked))
    assert cluster.run(plan=[subtask("a", "saw")]).answer == [small.pid]
    large = cluster.worker()
    assert cluster.wait(job).answer == [large.pid]


@pytest.mark.parametrize("end", ["return", "raise"])
def test_an_isolated_call_with_no_room_for_its_outcome_has_not_crashed(cluster, small_disk, end):
    cluster.team(TEAM, CODE).supervisor()
    cluster.worker(TMPDIR=small_disk)
    job = cluster.submit(plan=[subtask("a", "hoards", input=end)])
    until(lambda: cluster.marks("hoarded"))
    cluster.worker()
    [done] = cluster.wait(job).subtasks
    assert (done.state, done.attempts, done.error) == ("done", 1, None)


@pytest.mark.parametrize("when", ["before", "during"])
def test_the_local_cluster_says_that_its_disk_is_full(cluster, small_disk, when):
    cluster.team(TEAM, CODE).release("go")
    cluster.environment |= {"CHORDAL_HOME": small_disk, "CHORDAL_REDIS_URL": None}
    if when == "before":
        fill(small_disk)
    big = cluster.write("big.txt", "x" * 6 * 2**20)
    plan = cluster.write("plan.json", '[{"worker": "saw"}]')
    ran = cluster.cli("submit", "--plan", plan, "--input", big)
    assert (ran.status, "disk is full" in ran.stderr) == (5, True), ran.stderr


@pytest.mark.parametrize(("command", "disk"), [("wait", "CHORDAL_HOME"), ("watch", "TMPDIR")])
def test_whoever_waits_on_the_local_cluster_is_told_when_its_disk_fills(
    cluster, small_disk, command, disk
):
    code = """
    def work(assignment):
        mark("began")
        hold("go")
        return "x" * 100_000
    """
    cluster.team("supervisor: {merge: collect}\nworkers: {w: {function: tools.py:work}}", code)
    cluster.environment |= {disk: small_disk, "CHORDAL_REDIS_URL": None}
    plan = cluster.write("plan.json", '[{"id": "a"}, {"id": "b", "after": ["a"]}]')
    job = cluster.cli("submit", "--plan", plan).stdout.strip()
    waiting = cluster.spawn(command, job)
    until(lambda: cluster.marks("began"))
    make_room = fill(small_disk)
    if disk == "TMPDIR":
        until(lambda: "disk is full" in cluster.cli("workers").stdout)
    cluster.release("go")
    ran = waiting.wait()
    assert (ran.status, "disk is full" in ran.stderr) == (5, True), ran.stderr
    make_room()
    assert cluster.cli("resume", job).status == 0
    assert cluster.cli("wait", job).status == 0
