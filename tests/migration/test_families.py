"""What format 2 had paid, cut off or left waiting is not paid twice once it is migrated."""

import json
from pathlib import Path

import pytest

import chordal
from harness.server import Server
from harness.teams.till import states
from migration import families, stored_jobs

FIXTURE = json.loads(Path(__file__).with_name("format-2-families.json").read_text())
JOBS = FIXTURE["jobs"]


@pytest.fixture
def kept(cluster, model):
    stored_jobs.load(cluster.redis.client, FIXTURE["keys"])
    families.script(model)
    cluster.team(families.YEARLY, families.CODE).release("go")
    return cluster


def test_tokens_and_schedules_go_on(kept):
    kept.start()
    assert all(kept.client.status(job).id == job for job in JOBS.values())
    assert kept.client.schedules()[0].job == FIXTURE["scheduled"]
    headers = {"authorization": f"Bearer {FIXTURE['token']}"}
    listed = Server(kept).http(None).get("/v1/jobs", headers=headers).json()
    assert [each["id"] for each in listed["items"]] == [JOBS["paid turn"]]


def test_what_was_cut_off_or_waited_goes_on_and_pays_once(kept):
    client = kept.client
    kept.start()
    for name in ("raised", "booking cut off", "small booking cut off", "one fork"):
        [request] = kept.wait(JOBS[name]).requests
        assert (name, request.kind, states(request.earlier)) == (name, "escalation", ["unknown"])
        client.answer(request.id, "It was paid.")
    client.approve(kept.wait(JOBS["waiting turn"]).requests[0].id)
    ended = {name: kept.wait(job) for name, job in JOBS.items()}
    assert {name for name, job in ended.items() if job.state != "done"} == {"cancelled turn"}
    assert sorted(kept.marks("paid")) == ["charge slow", "refund 4 gil", "refund 5 cy"]
    assert kept.marks("keys") == [f"slow {FIXTURE['keys given']['slow']}"]
    assert "corrected it from" in client.report(JOBS["corrected"])
    assert states(ended["rejected"].effects) == ["rejected"]


def test_what_had_ended_protects_later_turns_forks_and_follow_ups(kept):
    client = kept.client
    kept.start()
    assert kept.submit("charge ann", thread="paid", scope="ann", id="first") == JOBS["paid turn"]
    with pytest.raises(chordal.IdTakenError):
        kept.submit("charge bob", thread="paid", scope="ann", id="first")
    later = [
        kept.run("charge ann", thread="paid", scope="ann"),
        kept.run("charge bob", thread="cancelled"),
        kept.run("book eve", follow=JOBS["booked"]),
        kept.run("refund dee", follow=JOBS["rejected"]),
    ]
    assert [states(job.requests[0].earlier) for job in later] == [["done"]] * 3 + [["rejected"]]
    made = kept.wait(client.fork(JOBS["fork of a deleted job"], redo=["a"]).id)
    assert "not run again" in made.subtasks[0].output
    assert not {line.split()[-1] for line in kept.marks("paid")} & {
        "ann",
        "bob",
        "eve",
        "dee",
        "fay",
    }


def test_nothing_is_left_once_the_migrated_jobs_are_gone(kept):
    kept.client.migrate()
    assert sum(len(kept.client.status(job).effects) for job in JOBS.values()) == 7
    for job in kept.client.jobs():
        if not job.ended:
            kept.client.cancel(job.id)
        kept.client.delete(job.id)
    assert not kept.redis.client.keys("*:forks:*") + kept.redis.client.keys("*:job:*")
    assert not any(name in kept.redis.contents() for name in (b"fay", b"flaky", b'"bob'))
