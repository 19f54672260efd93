"""Jobs stored in each released format open whole, and go on."""

import pytest

from chordal import Usage
from harness.waiting import until
from migration import interrupted_jobs, stored_jobs

RELEASED = [1, 2]


def holds(new, old):
    """Later versions may add fields."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return (
        len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old
    )


@pytest.mark.parametrize("version", RELEASED)
def test_done_paused_and_waiting_jobs_open_and_go_on_without_repeating_a_step(
    cluster, model, load, version
):
    fixture = load(version)
    stored_jobs.script(model, hold=lambda: None)
    client = cluster.team(stored_jobs.TEAM, stored_jobs.CODE).client
    assert client.migrate().was == version
    for job in fixture["jobs"].values():
        assert holds(cluster.cli("status", job["id"], "--json").json, job)
    done, waiting, paused = (fixture["jobs"][name]["id"] for name in ("done", "waiting", "paused"))
    assert client.memory_show(done).lesson == "A lesson."
    assert [hit.text for hit in client.search("one")] == ["one"]

    cluster.start()
    client.approve(client.inbox()[0].id)
    assert cluster.wait(waiting).answer == "refund 3 for c, payment 1"
    client.resume(paused)
    assert cluster.wait(paused).answer == "refund 4 for c, refund 1 for c"
    assert [asked.step for asked in model.asked if asked.tools] == [2, 1, 2, 1]
    assert all("-one\n+two" in client.diff(job).patch for job in (done, waiting, paused))
    assert_the_ledger_agrees(client)
    assert [(each.job, bool(each.ran_at)) for each in client.audit()] == [(waiting, True)]


@pytest.mark.parametrize("version", RELEASED)
def test_jobs_and_files_move_to_a_store_by_themselves_and_open_whole(cluster, model, load, version):
    fixture = load(version)
    stored_jobs.script(model, hold=lambda: None)
    client = cluster.team(f"{stored_jobs.TEAM}\narchive_seconds: 0", stored_jobs.CODE).client
    cluster.environment["CHORDAL_STORE_URL"] = (cluster.root / "store").as_uri()
    cluster.start()
    done, paused = fixture["jobs"]["done"], fixture["jobs"]["paused"]["id"]
    gone = ":blob:", f":job:{done['id']}:events"
    until(lambda: not [key for key in cluster.redis.keys() if any(each in key for each in gone)])

    assert client.memory_show(done["id"]).lesson == "A lesson."
    assert holds(cluster.cli("status", done["id"], "--json").json, done)
    client.resume(paused)
    assert cluster.wait(paused).answer == "refund 4 for c, refund 1 for c"
    assert all("-one\n+two" in client.diff(job).patch for job in (done["id"], paused))


def assert_the_ledger_agrees(client):
    until(lambda: not any(each.busy or each.backlog for each in client.workers()))
    for row in (rows := client.usage()):
        jobs = (each.usage for each in client.jobs() if each.scope == row["scope"])
        assert dict(Usage(**row)) == pytest.approx(dict(sum(jobs, Usage())))
    assert rows


@pytest.mark.parametrize("version", RELEASED)
def test_interrupted_jobs_finish_and_verdicts_hold_although_the_rule_has_gone(
    cluster, model, load, version
):
    fixture = load(f"{version}-interrupted")
    interrupted_jobs.script(model)
    cluster.team(interrupted_jobs.HELPERS, interrupted_jobs.CODE, "helpers").release("helpers/go")
    team = interrupted_jobs.TEAM.replace("approval: true", "approval: false")
    client, jobs = cluster.team(team, interrupted_jobs.CODE).client, fixture["jobs"]
    client.migrate()
    assert len(client.memory_list()) == 1
    assert cluster.cli("search", "notes", "--team", "helpers", "--json").json

    cluster.start()
    assert cluster.wait(jobs["in a sub-team"]).answer == [["slow"]]
    assert_the_ledger_agrees(client)
    client.reject(client.status(jobs["waiting"]).requests[0].id)
    for name in ("rejected", "waiting"):
        assert cluster.wait(jobs[name]).answer == ["The call was rejected, and did not run."]
    client.answer(cluster.wait(jobs["cut off"]).requests[0].id, "It was posted.")
    assert cluster.wait(jobs["cut off"]).answer == ["It was posted."]
    assert cluster.run(plan=interrupted_jobs.ask_helpers("quick")).answer == [["quick"]]
    assert len(cluster.marks("helpers/lookup")) == 1, "the cached result was not used"
    assert cluster.marks("pay") == cluster.marks("post") == []
