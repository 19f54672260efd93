"""Work that waits for a time or an event holds no slot, and nothing polls for it."""

import time

import pytest

import chordal
from chordal.testing import call
from harness.model import steps, subtask
from harness.waiting import until

SLOTS = [1]
TEAM = """
name: shop
supervisor: {merge: collect}
workers:
  waits: {function: "tools.py:waits"}
  until_date: {function: "tools.py:until_date"}
  clerk: {tools: [Wait]}
"""
CODE = """
def waits(a):
    mark("top")
    return [a.wait_for(name, seconds) if name else a.sleep(seconds) for name, seconds in a.input]


def until_date(a):
    due = a.step("due", lambda: time.time() + 0.5, repeatable=True)
    a.sleep(due - time.time())
    return time.time() >= due
"""
MONTH = 30 * 86400


def submit(cluster, *waits):
    return cluster.submit(plan=[subtask("s", "waits", input=[*waits])])


def test_a_short_sleep_keeps_its_job_running_until_it_is_over(running):
    began = time.monotonic()
    job = running.wait(submit(running, [None, 0.6]))
    assert job.state == "done" and time.monotonic() - began >= 0.6
    assert len(running.marks("top")) == 2


def test_code_may_sleep_until_a_date_by_the_clock(running):
    assert running.run(plan=[subtask("s", "until_date")]).subtasks[0].output is True


def test_a_month_long_wait_holds_no_slot_and_has_one_timer(running):
    job = running.wait(submit(running, ["paid", MONTH]))
    assert (job.state, job.requests) == ("waiting", [])
    assert job.blocked[0].startswith('It waits for the event "paid", or until 20')
    assert running.wait(submit(running)).state == "done", "the one slot is free"

    def timers():
        due = running.redis.client.zrange("chordal:shop:due", 0, -1, withscores=True)
        return [at / 1000 - time.time() for name, at in due if job.id in str(name)]

    assert timers() == [pytest.approx(MONTH, abs=600)]
    running.client.send(job.id, "other")
    running.client.send(job.id, "paid", {"euros": 40})
    assert running.wait(job.id).subtasks[0].output == [{"euros": 40}]
    assert (timers(), len(running.marks("top"))) == ([], 3)


def test_a_long_wait_ends_when_its_timer_is_due(running):
    job = running.wait(submit(running, [None, MONTH])).id
    store, work = running.redis.client, f"chordal:shop:job:{job}:work:1"
    store.hset(work, "ends:step:1", 1)  # As a month later.
    assert store.zadd("chordal:shop:due", {f"wake {work}": 1}, xx=True, ch=True) == 1
    until(lambda: running.client.status(job).state == "done")


def test_events_that_came_first_are_kept_in_order_and_once_for_each_id(running):
    job = running.wait(submit(running, ["go", None], *[["item", 0.05]] * 3)).id
    for data, id in (("a", "1"), ("a", "1"), ("b", None)):
        running.client.send(job, "item", data, id=id)
    with pytest.raises(chordal.IdTakenError):
        running.client.send(job, "item", "c", id="1")
    running.client.send(job, "go")
    assert running.wait(job).subtasks[0].output == [None, "a", "b", None]


def test_an_event_that_comes_after_the_timeout_is_left_for_the_next_wait(running):
    job = submit(running, ["paid", 1], ["paid", None])
    until(lambda: running.events(job, "subtask_parked"))
    running.client.pause(job)
    time.sleep(1.1)
    running.client.send(job, "paid", "late")
    running.client.resume(job)
    assert running.wait(job).subtasks[0].output == [None, "late"]


def test_every_subtask_that_waits_for_a_name_gets_its_event(running):
    job = running.run(plan=[subtask(id, "waits", input=[["paid", None]]) for id in "ab"]).id
    running.client.send(job, "paid", 1)
    assert [each.output for each in running.wait(job).subtasks] == [[1], [1]]


def test_the_command_line_says_how_to_send_and_sends(running):
    job = running.wait(submit(running, ["paid", None])).id
    watched = running.cli("watch", job)
    assert watched.status == 3 and f"chordal send {job} NAME" in watched.stderr
    assert "--data is not valid JSON" in running.cli("send", job, "paid", "--data", "{").stderr
    assert running.cli("send", job, "paid", "--data", '{"euros": 40}', "--id", "x").status == 0
    assert running.wait(job).subtasks[0].output == [{"euros": 40}]
    assert running.cli("send", job, "paid", "--data", '{"euros": 40}', "--id", "x").status == 0
    assert "is done, so nothing would get it" in running.cli("send", job, "paid").stderr


def test_a_cancelled_and_deleted_job_leaves_no_event_and_no_timer(running):
    job = running.wait(submit(running, ["paid", MONTH])).id
    running.client.send(job, "other", "private")
    running.client.cancel(job)
    running.client.delete(job)
    store = running.redis.client
    assert not store.keys(f"*{job}*") and job not in str(store.zrange("chordal:shop:due", 0, -1))


@pytest.mark.parametrize("wait", [[None, "soon"], [None, 1e12], [" ", 1]])
def test_a_wait_that_makes_no_sense_is_an_error_that_names_it(running, wait):
    job = submit(running, wait)
    [failed, *_] = until(lambda: running.events(job, "attempt_failed"))
    assert "A wait should be" in failed.error or "An event's name" in failed.error


def test_an_agent_waits_for_a_time_and_for_one_event_after_another(running, model):
    paid = call("Wait", event="paid")
    waits = [call("Wait", seconds=0.1), paid, call("Wait", event="paid", seconds=MONTH)]
    model.worker = steps(*waits, lambda asked: "|".join(asked.results))
    job = running.run(plan=[subtask("s", "clerk")])
    assert (job.state, job.blocked) == ("waiting", ['It waits for the event "paid".'])
    for euros in (1, 2):
        running.client.send(job.id, "paid", euros)
        job = running.wait(job.id)
    came = "The event has come. Its data: "
    assert job.subtasks[0].output == f"The time is up.|{came}1|{came}2"
    assert len(model.asked) == 4


def test_a_fork_has_the_events_that_its_original_was_sent(running):
    job = running.wait(submit(running, ["paid", None])).id
    running.client.send(job, "paid", 40)
    fork = running.client.fork(running.wait(job).id, redo=["s"])
    assert running.wait(fork.id).subtasks[0].output == [40]
