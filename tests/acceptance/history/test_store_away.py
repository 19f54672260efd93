"""Without the store, work that needs it waits and the rest goes on. Another store is refused."""

import shutil
import signal

import pytest

from harness.proxy import Proxy
from harness.server import Server
from harness.teams.history import one
from harness.waiting import until


@pytest.fixture(params=["unmounted", "cut off", "frozen"])
def outage(request, cluster):
    """The shop, and how to take its store away and bring it back."""
    if request.param == "unmounted":
        shop, away = request.getfixturevalue("shop"), cluster.root / "away"
        yield shop, lambda: shop.folder.rename(away), lambda: away.rename(shop.folder)
        return
    shop, s3 = map(request.getfixturevalue, ("s3_shop", "s3"))
    if request.param == "frozen":
        signals = (lambda n=n: s3.process.send_signal(n) for n in (signal.SIGSTOP, signal.SIGCONT))
        yield shop, *signals
        s3.process.send_signal(signal.SIGCONT)
        return
    proxy = Proxy(s3.port)
    cluster.environment |= s3.variables(proxy.port)
    yield shop, proxy.cut, proxy.mend
    proxy.close()


def test_only_work_that_needs_the_store_waits_and_status_and_doctor_say_why(outage, cluster):
    shop, take_away, bring_back = outage
    cluster.supervisor()
    folder = shop.workspace({"a.txt": "one"})
    needy = [cluster.submit(plan=one("reader"), workspace=folder) for _ in range(3)]
    old = shop.archived(cluster.client.cancel(cluster.submit(plan=one("echo"))).id)
    take_away()
    cluster.worker("--concurrency", 1)

    for job in needy:
        [why] = until(
            lambda job=job: [b for b in cluster.client.status(job).blocked if "store" in b]
        )
        assert why.startswith(f"It waits for the store. Cannot use the store at {shop.url}: ")
    plain = cluster.run(plan=one("echo"))
    assert plain.answer == ["Hello."]
    commands = (
        ["doctor"],
        ["status", old],
        ["submit", "Go.", "--workspace", shop.workspace({"b": ""}, "b")],
    )
    for each in [cluster.spawn(*words) for words in commands]:
        ran = each.wait()
        assert ran.status == 5 and f"Cannot use the store at {shop.url}" in ran.stdout + ran.stderr
    assert len(cluster.cli("jobs", "--json").json) == 5
    assert not shop.is_archived(plain.id)

    bring_back()
    for job in map(cluster.wait, needy):
        assert job.answer == [{"a.txt": "one"}] and job.subtasks[0].attempts == 1
    shop.archived(plain.id, *needy)
    until(
        lambda: (
            "store" not in {f.check for f in cluster.client.doctor().findings if f.level != "ok"}
        )
    )


def test_work_that_is_done_while_the_store_is_away_is_kept_and_moved_later(shop, cluster):
    cluster.start()
    folder = shop.workspace({"a.txt": "one"})
    job = cluster.submit(plan=one("writer", "held", input=10**6), workspace=folder)
    until(lambda: list((cluster.root / "tmp").rglob("made.txt")))
    shop.folder.rename(cluster.root / "away")
    cluster.release("write")
    until(lambda: cluster.states(job) == {"writer": "done"})
    assert not shop.folder.exists(), "a folder that is not mounted was written to"
    (cluster.root / "away").rename(shop.folder)
    shop.archived(cluster.wait(job).id)
    shop.settled()
    assert shop.has("held" * 1000) and b"held" * 1000 not in cluster.redis.contents()


def test_the_status_of_a_running_job_says_that_it_lacks_the_outputs_in_the_store(shop, cluster):
    cluster.start()
    job = cluster.submit(plan=[*one("large", "ab"), *one("slow")])
    until(lambda: shop.has("ab" * 1000) and b"ab" * 1000 not in cluster.redis.contents())
    shop.folder.rename(cluster.root / "away")
    [warning] = cluster.client.status(job).warnings
    assert "shown without their outputs. Cannot use the store" in warning
    assert cluster.client.cancel(job).state == cluster.client.delete(job).state == "cancelled"


def test_the_server_answers_503_and_does_not_name_the_store(shop, cluster):
    cluster.start()
    job = shop.archived(cluster.run("g" * 400 + "ü" * 100, plan=one("echo")).id)
    http = Server(cluster).http()
    shop.settled()
    shop.folder.rename(cluster.root / "away")
    reply = http.get(f"/v1/jobs/{job}")
    assert (reply.status_code, reply.json()["code"]) == (503, "store_unavailable")
    assert str(shop.folder) not in reply.text
    assert http.get("/v1/jobs").json()["items"][0]["goal"].endswith("ü…")


def test_a_process_with_another_store_or_none_is_refused(shop, cluster, tmp_path):
    cluster.supervisor()
    (other := tmp_path / "other").mkdir()
    for command in ("worker", "supervisor", "serve", "jobs"):
        for url in (other.as_uri(), (tmp_path / "missing").as_uri()):
            ran = cluster.cli(command, CHORDAL_STORE_URL=url)
            assert ran.status == 2 and f"This cluster's store is {shop.url}, but" in ran.stderr
    assert "this process has none" in cluster.cli("worker", CHORDAL_STORE_URL=None).stderr
    assert not list(other.iterdir()) and not (tmp_path / "missing").exists()

    # The same path on a machine that does not share the folder.
    shop.folder.rename(tmp_path / "away")
    shop.folder.mkdir()
    assert "is not this cluster's store" in cluster.cli("worker").stderr


def test_a_client_cannot_give_a_running_cluster_a_store(shop, cluster):
    cluster.supervisor(CHORDAL_STORE_URL=None)
    ran = cluster.cli("submit", "Go.", "--workspace", shop.workspace({"a.txt": "one"}))
    assert ran.status == 2 and "This cluster has no store" in ran.stderr
    assert cluster.client.jobs() == [] and not shop.folder.exists()


def test_a_client_cannot_give_a_store_to_a_cluster_that_has_been_used(shop, cluster):
    cluster.submit(plan=one("echo"))
    assert cluster.cli("submit", "Go.", "--workspace", shop.workspace({"a.txt": "one"})).status == 0
    assert not shop.folder.exists()
    cluster.supervisor(CHORDAL_STORE_URL=None)


def test_a_copy_of_the_store_takes_its_place_only_once_nothing_runs(shop, cluster, tmp_path):
    processes = cluster.start()
    job = cluster.run(plan=one("echo"))
    shop.archived(job.id)
    copy = {"CHORDAL_STORE_URL": shutil.copytree(shop.folder, tmp_path / "a new place").as_uri()}
    assert "stop every supervisor and worker" in cluster.cli("worker", **copy).stderr
    for each in processes:
        each.signal(signal.SIGTERM)
        each.wait()
    until(lambda: not shop.redis.zcard("chordal::processes"))
    assert cluster.cli("erase", "--scope", "acme", "--yes", **copy).status == 2

    cluster.supervisor(**copy)
    assert "This cluster's store is" in cluster.cli("jobs").stderr
    shutil.rmtree(shop.folder)
    assert cluster.client.status(job.id) == job


def test_doctor_tries_a_store_that_no_process_has_yet(shop, cluster):
    shop.folder.write_text("A file.")
    ran = cluster.cli("doctor")
    assert ran.status == 5 and "there is no such folder" in ran.stdout


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "not-the-secret"}, "SignatureDoesNotMatch"),
        ({"CHORDAL_STORE_URL": "s3://no-such-bucket/x"}, "AccessDenied"),
    ],
)
def test_a_first_process_that_cannot_use_its_bucket_says_why(s3_shop, cluster, wrong, cause):
    ran = cluster.cli("supervisor", **wrong)
    assert ran.status == 5 and cause in ran.stderr and "Traceback" not in ran.stderr
    assert not s3_shop.redis.exists("chordal::store")
