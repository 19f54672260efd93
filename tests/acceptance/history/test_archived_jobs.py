"""An ended job leaves Redis, and nobody can tell."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pytest

import chordal
from chordal.testing import call
from harness.model import Failure, steps, subtask
from harness.server import Server
from harness.teams.history import CODE, TEAM, one
from harness.waiting import until

LONG_GOAL = "Ä Long GOAL. " * 30 + "neeDle " + "ö" * 300


def paid(cluster, model, **given):
    model.worker = steps(call("pay", euros=5), lambda asked: asked.results[-1])
    job = cluster.run(plan=one("clerk"), **given)
    cluster.client.approve(job.requests[0].id)
    return cluster.wait(job.id), job.requests[0].id


def test_every_view_of_a_job_is_the_same_once_it_is_archived(any_shop, cluster, model):
    cluster.team(TEAM.replace("archive_seconds: 0", ""), CODE)
    supervisor, _ = cluster.start()
    client, folder = cluster.client, any_shop.workspace({"a.txt": "one"})
    plan = [
        *one("helpers"),
        *one("writer"),
        *one("large", "ab"),
        *one("echo", each="$input"),
    ]
    wide = cluster.run(LONG_GOAL, input=[1, 2], plan=plan, workspace=folder, scope="acme")
    failed = cluster.run(plan=one("flaky", "It broke. " * 100))
    payment, request = paid(cluster, model, thread="chat")
    child = wide.subtasks[0].job
    jobs, http = [wide.id, failed.id, payment.id], Server(cluster).http()

    views = [
        *(lambda job=job: client.status(job) for job in (*jobs, child)),
        *(lambda job=job: client.events(job) for job in (*jobs, child)),
        *(lambda job=job: re.sub(r"\d", "", client.report(job)) for job in jobs),
        lambda: client.wait(payment.id),
        lambda: list(client.watch(payment.id)),
        lambda: client.table(wide.id),
        lambda: client.diff(wide.id),
        lambda: [client.jobs(), client.jobs(scope="acme"), client.jobs(thread="chat")],
        lambda: http.get("/v1/jobs", params={"search": "NEEDLE"}).json(),
        lambda: http.get("/v1/jobs", params={"state": "failed"}).json(),
        lambda: http.get(f"/v1/jobs/{child}").json(),
        lambda: http.post(f"/v1/requests/{request}/approve", json={}).json(),
        lambda: cluster.cli("status", failed.id[:6], "--json").json,
        lambda: cluster.cli("approve", request[:6]).stderr,
    ]
    before = [view() for view in views]
    assert before[-1] and "already approved" in before[-1]
    assert [each["id"] for each in before[-6]["items"]] == [wide.id]

    supervisor.kill()
    cluster.write("team.yaml", TEAM)
    cluster.supervisor()
    for view, was in zip(views, before, strict=True):
        # As if the time for which a loaded job stays were over.
        until(lambda: all(map(any_shop.is_archived, jobs)) or hurry(any_shop))
        assert view() == was


def hurry(shop):
    for job in shop.redis.zrange("chordal:shop:loaded", 0, -1):
        shop.redis.zadd("chordal:shop:loaded", {job: 0}, xx=True)


def test_an_ended_job_costs_redis_under_a_kilobyte_whatever_it_held(shop, cluster, model):
    cluster.start()
    model.worker = steps(call("post", text="x" * 2000), "y" * 20_000)

    def some(start):
        jobs = []
        for n in range(start, start + 10):
            files = shop.workspace({f"{i}.txt": f"{n} {i}" for i in range(50)})
            jobs.append(cluster.submit(plan=one("writer"), workspace=files, scope="acme"))
            jobs.append(cluster.submit("g" * 5000, plan=one("flaky", "e" * 5000), scope="acme"))
            jobs.append(cluster.submit(plan=one("clerk"), thread="chat", scope="acme"))
            jobs.append(cluster.submit(plan=one("echo", each="$input"), input=[*range(30)]))
        shop.archived(*jobs)
        shop.settled()
        return shop.bytes_in_redis()

    first = some(0)
    assert 0 < (some(10) - first) / 40 < 1000
    assert not [key for key in cluster.redis.keys() if ":job:" in key or ":blob:" in key]


def test_an_archived_job_is_resumed_forked_followed_and_asked_for_again(any_shop, cluster):
    cluster.start()
    client, folder = cluster.client, any_shop.workspace({"a.txt": "one"})
    plan = [*one("writer"), subtask("flaky", "flaky", after=["writer"])]
    failed = any_shop.archived(cluster.run(plan=plan, workspace=folder, id="first").id)
    any_shop.settled()
    assert cluster.submit(plan=plan, workspace=folder, id="first") == failed

    cluster.release("flaky")
    client.resume(any_shop.archived(failed))
    assert cluster.wait(failed).answer == ["written", "mended"]
    fork = client.fork(any_shop.archived(failed), redo=["flaky"])
    assert cluster.wait(fork.id).answer == ["written", "mended"]
    any_shop.archived(failed, fork.id)
    any_shop.settled()
    followed = cluster.run(plan=one("reader"), follow=failed)
    assert followed.answer == [{"a.txt": "one", "made.txt": "Hello."}]


def test_a_thread_knows_the_words_files_and_payments_of_its_archived_turns(shop, cluster, model):
    cluster.start()
    folder = shop.workspace({"a.txt": "one"})
    first = cluster.run("My name is Q.", plan=one("writer"), workspace=folder, thread="chat")
    second, _ = paid(cluster, model, thread="chat")
    shop.archived(first.id, second.id)
    shop.settled()
    assert not [key for key in cluster.redis.keys() if ":effects:" in key]

    third = cluster.run(plan=one("reader"), thread="chat")
    assert third.answer == [{"a.txt": "one", "made.txt": "Hello."}]
    shop.archived(first.id, second.id, third.id)
    again = cluster.run(plan=one("clerk"), thread="chat")
    assert "has been made already" in again.requests[0].text
    assert [each.job for each in again.requests[0].earlier] == [second.id]
    model.supervisor = lambda asked: Failure(400)
    cluster.run("Who am I?", thread="chat")
    assert "My name is Q." in model.by_supervisor[-1].prompt
    assert cluster.marks("pay") == ["5"]


def test_the_inbox_shows_later_turns_that_are_archived(shop, cluster, model):
    cluster.start()
    model.worker = steps(call("pay", euros=5), "Done.")
    cluster.run(plan=one("clerk"), thread="chat")
    later = shop.archived(cluster.run("Never mind.", plan=one("echo"), thread="chat").id)
    assert cluster.client.inbox()[0].later_messages == ["Never mind."]
    assert shop.is_archived(later)


def test_a_job_of_many_parts_comes_back_whole_for_many_readers_at_once(shop, cluster):
    cluster.team(TEAM.replace("archive_seconds: 0", ""), CODE)
    supervisor, _ = cluster.start()
    job = cluster.run(plan=one("echo", "x" * 20_000, each="$input"), input=[*range(300)])
    events = cluster.client.events(job.id)
    supervisor.kill()
    cluster.write("team.yaml", TEAM)
    cluster.supervisor()
    shop.archived(job.id)
    assert len([path for path in shop.objects() if job.id in path]) > 2
    readers = [cluster.spawn("status", job.id, "--json") for _ in range(3)]
    assert (cluster.client.status(job.id), cluster.client.events(job.id)) == (job, events)
    assert all(each.wait().json["answer"] == job.answer for each in readers)


def test_reading_a_job_writes_no_new_copy(shop, cluster):
    cluster.start()
    job = shop.archived(cluster.run(plan=one("echo")).id)
    shop.settled()
    before = shop.objects()
    cluster.client.status(job)
    assert not shop.is_archived(job)
    shop.settled()
    assert shop.is_archived(job) and shop.objects() == before


def test_a_job_stays_for_archive_seconds(shop, cluster):
    cluster.team(TEAM.replace("archive_seconds: 0", "archive_seconds: 3600"), CODE).start()
    recent, old = (cluster.run(plan=one("echo")).id for _ in range(2))
    shop.redis.zincrby("chordal:shop:ended", -3_600_000, f"chordal:shop:job:{old}")
    shop.archived(old)
    assert not shop.is_archived(recent)


def alter(copy):
    """Other content under the old checksum. A byte changed at random may be only padding."""
    whole = copy.read_bytes()
    other = gzip.decompress(whole).replace(b"echo", b"ohce")
    copy.write_bytes(gzip.compress(other)[:-8] + whole[-8:])


def cut_short(copy):
    copy.write_bytes(copy.read_bytes()[:-1])


@pytest.mark.parametrize("harm", [Path.unlink, alter, cut_short])
def test_a_job_whose_copy_is_lost_says_so_and_can_be_deleted(shop, cluster, harm):
    cluster.start()
    job = shop.archived(cluster.run(plan=one("echo")).id)
    shop.settled()
    [copy] = shop.folder.rglob(f"{job}.*")
    harm(copy)
    with pytest.raises(chordal.StateError, match="its copy in the store is missing or altered"):
        cluster.client.status(job)
    assert [each.state for each in cluster.client.jobs()] == ["done"]
    cluster.client.delete(job)
    assert cluster.client.jobs() == [] and shop.objects() == {}


def test_a_user_sees_only_its_own_archived_jobs_and_they_still_count_as_stored(shop, cluster):
    cluster.start()
    server = Server(cluster)
    own, other = (server.http("user", scope=name) for name in ("acme", "other"))
    files = [("files", (f"{n}.txt", f"{n}" * 5000)) for n in range(3)]
    job = own.post("/v1/jobs", data={"goal": "Hi", "thread": "t"}, files=files).json()["id"]
    shop.archived(job)
    stored = shop.redis.hgetall("chordal:shop:stored:acme")
    assert len(stored) <= 4 and int(stored[b"total"]) > 15_000
    assert other.get(f"/v1/jobs/{job}").status_code == 404 and shop.is_archived(job)
    assert own.get(f"/v1/jobs/{job}").json()["goal"] == "Hi"
    later = shop.archived(own.post("/v1/jobs", json={"goal": "Hi", "thread": "t"}).json()["id"])
    cluster.client.delete(job)
    assert int(shop.redis.hget("chordal:shop:stored:acme", "total")) > 15_000
    cluster.client.delete(later)
    assert not shop.redis.exists("chordal:shop:stored:acme")


def test_what_a_later_turn_finds_out_about_an_effect_reaches_the_archived_turn(
    shop, cluster, model
):
    cluster.start()
    model.worker = steps(call("pay", euros=13), "Done.")
    first = cluster.run(plan=one("clerk"), thread="chat")
    cluster.client.approve(first.requests[0].id)
    assert [each.state for each in cluster.wait(first.id).effects] == ["unknown"]
    second = cluster.run(plan=one("clerk"), thread="chat")
    shop.archived(first.id)
    cluster.client.answer(second.requests[0].id, "It was paid.")
    assert [each.state for each in cluster.client.status(first.id).effects] == ["done"]
    tally = json.loads(shop.redis.hget(f"chordal:shop:job:{first.id}", "tally"))
    assert +Counter(tally["pay"]) == {"done": 1}
