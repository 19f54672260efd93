"""A backup is taken while jobs run, and a job that is restored from it pays nobody twice."""

import contextlib
import shutil
import signal
import threading

import pytest

import chordal
from chordal.testing import call
from harness.cluster import Cluster
from harness.model import steps, subtask
from harness.proxy import Proxy
from harness.server import Server
from harness.teams.history import CODE, TEAM, one
from harness.waiting import until

RESTORED = "A backup has been restored"


@pytest.fixture
def restore(cluster, model, tmp_path):
    """Ends the cluster, and restores a backup into a new one, which runs the same team folder."""
    with contextlib.ExitStack() as stack:

        def restore(source=tmp_path / "backup", **variables):
            cluster.close()
            stack.callback((new := Cluster(tmp_path / "new", model)).close)
            stack.callback(lambda: print(new.logs()))
            new.use(cluster.folder).folder = cluster.folder
            new.environment |= {k: v for k, v in cluster.environment.items() if "AWS" in k}
            new.environment |= {"CHORDAL_STORE_URL": (new.root / "store").as_uri()} | variables
            new.restored = new.cli("restore", source)
            return new

        yield restore


def test_a_backup_holds_all_that_a_team_had(any_shop, cluster, model, restore, request):
    cluster.start()
    client, folder = cluster.client, any_shop.workspace({"a.txt": "one"})
    model.worker = steps(call("pay", euros=5), "Paid.")
    payment = cluster.run(plan=one("clerk"), scope="acme", thread="chat")
    client.approve(payment.requests[0].id)
    plan = [*one("writer"), *one("large", "ab"), *one("helpers")]
    jobs = [payment.id, cluster.run("ü" * 400, plan=plan, workspace=folder).id]
    any_shop.archived(*jobs)
    client.token_create("desk", "operator")
    client.budget(scope="acme", set={"tokens": 10**6})

    def views(client):
        lists = client.jobs(), client.usage(), client.token_list(), client.budget(scope="acme")
        return lists, [*map(client.status, jobs)], [*map(client.events, jobs)], client.diff(jobs[1])

    before, audit = views(client), client.audit()
    on_s3 = any_shop.url.startswith("s3")
    place = request.getfixturevalue("s3").new_url() if on_s3 else cluster.root / "backup"
    assert cluster.cli("backup", place).status == 0
    client.erase("acme")
    client.delete(jobs[1])

    new = restore(place)
    assert "Verdicts given since then are lost" in new.restored.stdout
    assert "Scopes erased" in new.restored.stdout
    assert views(new.client) == before
    assert [each for each in new.client.audit() if each.action != "backup_restored"] == audit
    new.start()
    assert (
        "made already" in new.run(plan=one("clerk"), scope="acme", thread="chat").requests[0].text
    )
    new.client.erase("acme")
    new.client.delete(jobs[1])
    assert [p.name for p in (new.root / "store").rglob("*") if p.is_file()] == ["chordal-store"]


def test_a_backup_is_of_one_moment_although_jobs_run_end_and_are_deleted(shop, cluster, restore):
    cluster.start()
    client, stop, submitted = cluster.client, threading.Event(), []

    def work():
        while not stop.is_set():
            folder = shop.workspace({"a.txt": f"file {len(submitted)}"})
            plan = [subtask(name, "reader") for name in "abc"]
            submitted.append(cluster.submit(f"file {len(submitted)}", plan=plan, workspace=folder))
            if len(submitted) % 3 == 0:
                client.delete(cluster.wait(submitted[-3]).id)

    shop.redis.mset({f"chordal:shop:cached:{n}": n for n in range(30_000)})  # A long read.
    (thread := threading.Thread(target=work)).start()
    until(lambda: len(submitted) > 10)
    began = len(submitted)
    done = cluster.cli("backup", cluster.root / "backup", "--json").json
    stop.set()
    thread.join()
    assert len(submitted) > began and done["missing"] == []
    assert not [key for key in cluster.redis.keys() if key.startswith("chordal::backup")]

    new = restore()
    jobs, totals = new.client.jobs(last=None), new.redis.client.hgetall("chordal:shop:totals")
    assert len(jobs) == sum(int(n) for name, n in totals.items() if name.startswith(b"jobs:"))
    assert {each.state for each in jobs} <= {"done", "paused"}
    new.start()
    for job in jobs:
        new.client.resume(job.id) if not job.ended else None
        assert new.wait(job.id).answer == [{"a.txt": job.goal}] * 3
        new.client.export(job.id, new.root / job.id)


def script(model, *calls):
    model.worker = steps(*calls, lambda asked: asked.results[-1])


@pytest.mark.parametrize("worker", ["clerk", "payer"])
@pytest.mark.parametrize("verdict", ["answer", "approve"])
def test_an_effect_after_the_backup_is_not_repeated_without_a_person(
    shop, cluster, model, restore, worker, verdict
):
    cluster.start()
    script(model, call("post", text="Hello."))
    job = cluster.submit(plan=[*one("slow"), subtask("effect", worker, after=["slow"])])
    until(lambda: cluster.marks("slow"))
    cluster.client.backup(cluster.root / "backup")
    cluster.release("slow")
    assert cluster.wait(job).state == "done"

    new = restore()
    assert job in new.restored.stdout
    new.start()
    found = new.client.status(job)
    assert found.state == "paused" and "restored from a backup" in found.error
    new.client.resume(job)
    [request] = new.wait(job).requests
    assert request.text.startswith(RESTORED)
    assert len(cluster.marks("pay") + cluster.marks("post")) == 1

    new.client.approve(request.id) if verdict == "approve" else new.client.answer(
        request.id, "It did."
    )
    done = new.wait(job)
    assert done.state == "done" and [each.state for each in done.effects] == ["done"]
    assert len(cluster.marks("pay") + cluster.marks("post")) == 1 + (verdict == "approve")
    assert (done.answer[1] == "It did.") == (verdict == "answer")
    assert new.run(plan=one(worker)).state == "done", "a new job asks nobody"


def test_an_approval_from_before_the_backup_lets_nothing_run(shop, cluster, model, restore):
    _, worker = cluster.start()
    script(model, call("pay", euros=5))
    approved, still_open = (cluster.run(plan=one("clerk")) for _ in range(2))
    worker.kill()
    cluster.client.approve(approved.requests[0].id)
    cluster.client.backup(cluster.root / "backup")

    new = restore()
    new.start()
    for job in (approved, still_open):
        new.client.resume(job.id)
    asked = [new.wait(job.id).requests[0] for job in (approved, still_open)]
    assert all(each.text.startswith(RESTORED) for each in asked) and cluster.marks("pay") == []
    assert asked[1].id == still_open.requests[0].id
    new.client.approve(asked[1].id)
    assert new.wait(still_open.id).answer == ["payment 1"]


def test_a_call_that_the_backup_holds_with_its_key_goes_on(shop, cluster, model, restore):
    cluster.start()
    script(model, call("charge", euros=5))
    job = cluster.submit(plan=one("clerk"))
    until(lambda: cluster.marks("charge"))
    cluster.client.backup(cluster.root / "backup")
    new = restore()
    cluster.release("charge")
    new.start()
    new.client.resume(job)
    assert new.wait(job).answer == ["charged"]
    [first, second] = cluster.marks("charge")
    assert first == second


def test_a_failed_job_and_a_fork_of_a_restored_one_ask_too(shop, cluster, restore):
    cluster.start()
    job = cluster.run(plan=[*one("flaky"), subtask("pay", "payer", after=["flaky"])])
    shop.archived(job.id)
    cluster.client.backup(cluster.root / "backup")
    cluster.release("flaky")
    new = restore()
    new.start()
    fork = new.client.fork(job.id, redo=["flaky"])
    new.client.resume(job.id)
    assert all(new.wait(each.id).requests[0].text.startswith(RESTORED) for each in (job, fork))
    assert cluster.marks("pay") == []


def test_a_cluster_with_no_store_is_backed_up_and_restored_without_one(shop, cluster, restore):
    del cluster.environment["CHORDAL_STORE_URL"]
    cluster.start()
    job = cluster.run(plan=one("writer"), workspace=shop.workspace({"a.txt": "one"}))
    cluster.client.backup(cluster.root / "backup")
    new = restore(CHORDAL_STORE_URL=None)
    assert new.client.status(job.id) == job and "+Hello." in new.client.diff(job.id).patch


def test_neither_command_replaces_anything(shop, cluster, tmp_path):
    client, place = cluster.client, tmp_path / "backup"
    client.backup(empty := tmp_path / "empty")
    cluster.supervisor()
    with pytest.raises(chordal.StateError, match="running on this Redis"):
        client.restore(empty)
    job = cluster.submit(plan=one("echo"))
    client.backup(place)
    with pytest.raises(chordal.InputError, match="holds a backup already"):
        client.backup(place)
    with pytest.raises(chordal.InputError, match="is not empty"):
        client.backup(cluster.folder)
    with pytest.raises(chordal.InputError, match="There is no backup at"):
        client.restore(tmp_path / "nowhere")
    with pytest.raises(chordal.StateError, match="Restore into an empty one"):
        client.restore(place)
    assert [each.id for each in client.jobs()] == [job]


@pytest.mark.parametrize("harmed", ["redis", "objects"])
def test_a_damaged_backup_restores_nothing(shop, cluster, tmp_path, restore, harmed):
    cluster.supervisor()
    job = cluster.submit(plan=one("reader"), workspace=shop.workspace({"a.txt": "one"}))
    cluster.client.backup(tmp_path / "good")
    shutil.copytree(tmp_path / "good", tmp_path / "backup")
    max(p for p in (tmp_path / "backup" / harmed).rglob("*") if p.is_file()).write_text("other")
    new = restore()
    assert new.restored.status == 2 and "is altered. Nothing was restored." in new.restored.stderr
    assert new.client.jobs() == []
    assert new.cli("restore", tmp_path / "good", "--json").json["paused"] == [job]


def killed_after(cluster, sent, *words):
    proxy = Proxy(cluster.redis.port)
    proxy.hold_replies_after(sent)
    process = cluster.spawn(*words, CHORDAL_REDIS_URL=f"redis://127.0.0.1:{proxy.port}/0")
    until(lambda: proxy.is_holding)
    process.kill()
    proxy.close()


def test_a_killed_backup_is_never_restored_and_a_killed_restore_is_never_used(
    shop, cluster, restore
):
    cluster.team(TEAM, CODE).supervisor()
    job, place = cluster.submit(plan=one("echo")), cluster.root / "backup"
    killed_after(cluster, b'"copies":false', "backup", place)
    assert "was cut off, and is not whole" in cluster.cli("restore", place).stderr
    cluster.client.pause(job)
    assert shop.redis.exists("chordal::backup:keys")
    shop.redis.pexpire("chordal::backup", 1)
    until(lambda: not [key for key in cluster.redis.keys() if key.startswith("chordal::backup")])
    cluster.client.backup(place)

    new = restore(cluster.root / "nowhere")
    killed_after(new, b'"part":1', "restore", place)
    for command in ("jobs", "supervisor"):
        assert "A restore into this Redis has not finished" in new.cli(command).stderr
    assert new.cli("restore", place, "--json").json["paused"] == [job]


def test_a_server_that_runs_through_a_restore_uses_the_new_folder_of_the_store(shop, cluster):
    supervisor = cluster.supervisor()
    http = Server(cluster).http()
    upload = {"data": {"goal": "Go."}, "files": [("files", ("a.txt", "one"))]}
    assert http.post("/v1/jobs", **upload).status_code == 201
    cluster.client.backup(cluster.root / "backup")
    supervisor.kill(with_children=True)
    [old] = shop.folder.iterdir()
    shop.redis.flushdb()
    assert str(old) in cluster.cli("restore", cluster.root / "backup").stdout
    shutil.rmtree(old)
    job = http.post("/v1/jobs", **upload | {"files": [("files", ("b.txt", "two"))]}).json()["id"]
    assert http.get(f"/v1/jobs/{job}/files/b.txt").text == "two"


@pytest.mark.parametrize(
    ("verdict", "said", "state"),
    [
        ("answer", "It did.", "done"),
        ("reject", "The call was rejected, and did not run.", "rejected"),
    ],
)
def test_an_approval_that_was_open_does_not_expire_and_can_be_told_what_happened(
    shop, cluster, model, restore, verdict, said, state
):
    cluster.team(
        TEAM.replace("approval: true", "approval: true, approval_expires: 3600"), CODE
    ).start()
    script(model, call("pay", euros=5))
    job = cluster.run(plan=one("clerk"))
    cluster.client.backup(cluster.root / "backup")
    new = restore()
    [request] = new.client.inbox()
    assert (request.kind, request.expires_at) == ("escalation", None) and job.requests[0].expires_at
    new.client.answer(request.id, said) if verdict == "answer" else new.client.reject(request.id)
    new.start()
    new.client.resume(job.id)
    done = new.wait(job.id)
    assert (done.answer, done.effects[0].state, cluster.marks("pay")) == ([said], state, [])


def test_the_family_of_an_unfinished_or_failed_job_asks_for_thirty_days(
    shop, cluster, model, restore
):
    _, worker = cluster.start()
    cluster.release("charge")
    script(model, call("charge", euros=5))
    ended = [("failed", "flaky"), ("failed", "echo"), ("whole", "echo")]
    shop.archived(*(cluster.run(plan=one(name), thread=thread).id for thread, name in ended))
    worker.kill()
    turns = {name: cluster.submit(plan=one("echo"), thread=name) for name in ("done", "cancelled")}
    cluster.client.backup(cluster.root / "backup")
    new = restore()
    new.start()
    new.client.cancel(turns["cancelled"])
    new.client.resume(turns["done"])
    new.wait(turns["done"])
    for given in (*({"thread": each} for each in (*turns, "failed")), {"follow": turns["done"]}):
        asking = new.run(plan=one("clerk"), **given)
        assert asking.requests[0].since_backup
        new.client.cancel(asking.id)
    assert cluster.marks("charge") == []
    assert new.run(plan=one("clerk"), thread="whole").answer == ["charged"]
    new.redis.client.hincrby("chordal::restored", "at", -30 * 86_400_000)
    assert new.run(plan=one("clerk"), thread="done").answer == ["charged"]


def test_an_event_that_is_sent_again_before_the_resume_is_in_time(shop, cluster, restore):
    cluster.start()
    job = cluster.run(plan=one("waiter")).id
    cluster.client.backup(cluster.root / "backup")
    new = restore()
    # As if the backup were a day old, and the wait's hour long over.
    work = f"chordal:shop:job:{job}:work:1"
    for field in new.redis.client.hkeys(work):
        if field.startswith((b"ends:", b"waits_stopped_at")):
            new.redis.client.hincrby(work, field, -86_400_000)
    new.start()
    new.client.send(job, "paid", "by card")
    new.client.resume(job)
    assert new.wait(job).answer == ["by card"]


def test_a_restored_call_is_shown_as_what_it_is_and_can_be_corrected(shop, cluster, model, restore):
    cluster.start()
    script(model, call("pay", euros=5))
    job = cluster.run(plan=one("clerk"))
    cluster.client.backup(cluster.root / "backup")
    new = restore()
    new.start()
    assert "# it was made after the backup" in new.cli("inbox").stdout
    browser = (server := Server(new)).http(None)
    browser.post("/sign-in", data={"token": server.token().token})
    page = browser.get("/inbox").text
    assert "It happened after the backup" in page and "Correct it" in page
    new.client.approve(job.requests[0].id, arguments={"euros": 4})
    new.client.resume(job.id)
    assert new.wait(job.id).state == "done" and cluster.marks("pay") == ["4"]


def test_a_second_restore_doubts_what_was_approved_or_cancelled_after_the_first(
    shop, cluster, model
):
    def back_up_and_restore(name):
        cluster.client.backup(cluster.root / name)
        for process in cluster.processes:
            process.kill(with_children=True)
        shop.redis.flushall()
        cluster.client.restore(cluster.root / name)

    del cluster.environment["CHORDAL_STORE_URL"]
    cluster.start()
    script(model, call("pay", euros=5))
    approved, cancelled = (
        cluster.run(plan=[*one("clerk"), subtask("pay", "payer", after=["clerk"])])
        for _ in range(2)
    )
    back_up_and_restore("first")
    cluster.client.approve(approved.requests[0].id)
    cluster.client.cancel(cancelled.id)
    back_up_and_restore("second")
    cluster.start()
    cluster.client.resume(approved.id)
    for job in (approved, cluster.client.fork(cancelled.id, redo=["clerk"])):
        assert cluster.wait(job.id).requests[0].text.startswith(RESTORED)
    assert cluster.marks("pay") == []


def test_a_restore_that_another_has_overtaken_harms_nothing(shop, cluster, restore):
    cluster.supervisor()
    job = cluster.submit(plan=one("reader"), workspace=shop.workspace({"a.txt": "one"}))
    cluster.client.backup(place := cluster.root / "backup")
    new = restore(cluster.root / "nowhere")
    proxy = Proxy(new.redis.port)
    proxy.hold_replies_after(b'"part":1')
    first = new.spawn("restore", place, CHORDAL_REDIS_URL=f"redis://127.0.0.1:{proxy.port}/0")
    until(lambda: proxy.is_holding)
    first.signal(signal.SIGSTOP)
    assert new.cli("restore", place).status == 0
    proxy.cut()
    proxy.mend()
    proxy.released.set()
    first.signal(signal.SIGCONT)
    assert "Another restore into this Redis has begun" in first.wait().stderr
    proxy.close()
    new.client.export(job, new.root / "out")
    assert (new.root / "out/files/a.txt").read_text() == "one"


@pytest.mark.parametrize("place", ["s3:/bucket/x", "~no-such-user/x", "x" * 300, "ftp://x", " "])
def test_a_mistyped_destination_is_refused(cluster, place):
    ran = cluster.cli("backup", place)
    assert ran.status == 2 and "Traceback" not in ran.stderr and not list(cluster.folder.iterdir())


def test_a_backup_of_a_store_that_has_lost_a_file_says_so_then_and_when_restored(
    shop, cluster, restore
):
    cluster.supervisor()
    cluster.submit(plan=one("reader"), workspace=shop.workspace({"a.txt": "one"}))
    [path] = [path for path, content in shop.objects().items() if content == b"one"]
    (shop.folder / path).unlink()
    ran = cluster.cli("backup", cluster.root / "backup")
    assert ran.status == 1 and "1 job" in ran.stdout and "had lost 1 object" in ran.stdout
    assert "had lost 1 object" in restore().restored.stdout
