"""Jobs that a team starts by the clock."""

import time

import pytest
from redis import Redis

from harness.waiting import until

TEAM = """
name: nightly
supervisor: {merge: collect}
workers: {book: {function: "tools.py:book"}}
schedules:
  often: {cron: "* * * * * *", plan: [{input: INPUT}], scope: acme}
"""
CODE = """
def book(assignment):
    if assignment.input:
        hold("book")
    return "Booked."
"""


def seconds_of(jobs):
    return [int(each.created_at.timestamp()) for each in jobs]


def test_each_tick_starts_one_job_and_after_downtime_only_the_latest_runs(cluster):
    cluster.team(TEAM.replace("INPUT", "0"), CODE).worker()
    supervisors = cluster.ready(cluster.spawn("supervisor"), cluster.spawn("supervisor"))
    until(lambda: len(cluster.client.jobs()) >= 3)
    for each in supervisors:
        each.kill()
    before = cluster.client.jobs()
    time.sleep(3)
    cluster.supervisor()
    until(lambda: len(cluster.client.jobs()) > len(before) + 1)
    jobs = cluster.client.jobs()
    assert len(set(seconds_of(jobs))) >= len(jobs) - 1
    assert len(jobs) - len(before) <= seconds_of(jobs)[0] - seconds_of(before)[0] - 1
    assert (cluster.client.status(jobs[0].id).schedule, jobs[0].scope) == ("often", "acme")


def test_a_tick_is_skipped_while_the_last_job_runs_and_schedules_says_so(cluster):
    cluster.team(TEAM.replace("INPUT", "1"), CODE).start()
    until(lambda: cluster.client.schedules()[0].skipped >= 2)
    [job] = cluster.client.jobs()
    assert f"since job {job.id} was still running" in cluster.cli("schedules").stdout
    cluster.release("book")
    until(lambda: len(cluster.client.jobs()) > 1)


def test_a_schedule_that_cannot_start_says_why(cluster):
    cluster.team(TEAM.replace("INPUT}]", "0}], workspace: inbox"), CODE).supervisor()
    until(lambda: "inbox is not a folder" in (cluster.client.schedules()[0].problem or ""))
    (cluster.folder / "inbox").mkdir()
    until(lambda: cluster.client.schedules()[0].job)


def test_an_expression_that_comes_back_has_missed_nothing_while_another_was_in_force(cluster):
    def serve(cron, clocks):
        team = TEAM.replace("INPUT", "0").replace("* * * * * *", cron)
        supervisor = cluster.team(team, CODE).supervisor()
        until(lambda: any(each not in clocks for each in fields("clock:").values()))
        return supervisor

    def fields(start):
        stored = {key: redis.hgetall(key) for key in redis.keys("*schedules")}
        return {(k, f): v for k in stored for f, v in stored[k].items() if f.startswith(start)}

    redis, month = Redis.from_url(cluster.redis.url, decode_responses=True), time.gmtime().tm_mon
    yearly = f"0 0 1 {(month + 5) % 12 + 1} *"
    serve(yearly, []).kill()
    for key, field in fields("tick:"):
        redis.hset(key, field, 1)
    serve("0 0 29 2 *", list(fields("clock:").values())).kill()
    serve(yearly, list(fields("clock:").values()))
    assert min(map(int, fields("tick:").values())) / 1000 > time.time() - 600
    assert cluster.client.jobs() == []


def test_a_local_run_fires_no_schedule(cluster):
    cluster.team(TEAM.replace("INPUT", "0"), CODE)
    plan = cluster.write("plan.json", '[{"input": 1}]')
    local = {"CHORDAL_REDIS_URL": None}
    assert cluster.cli("run", "--plan", plan, "--timeout", "2.5", **local).status == 4
    cluster.release("book")
    assert len(cluster.cli("jobs", "--json", **local).json) == 1
    until(lambda: not (cluster.root / "home/redis/redis.sock").exists())


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ('cron: "61 * * * *"', "Bad minute"),
        ('cron: "0 2 * * *", timezone: Europe/Berln', "Europe/Berlin"),
        ('cron: "0 2 * * *", limits: {dollars: 1}', "dollars"),
    ],
)
def test_a_wrong_schedule_is_named_with_its_line(cluster, fields, said):
    ran = cluster.team(f"workers: {{w: {{}}}}\nschedules:\n  s: {{goal: Go., {fields}}}").cli(
        "team"
    )
    assert (ran.status, "team.yaml:3" in ran.stderr, said in ran.stderr) == (2, True, True)


def test_a_tick_is_skipped_while_the_last_job_waits_for_a_person_or_is_paused(cluster):
    team = TEAM.replace("INPUT", "0").replace('book"}', 'book", approval: true}')
    cluster.team(team, CODE).start()
    until(lambda: "still waiting for a person" in cluster.cli("schedules").stdout)
    [request] = cluster.client.inbox()
    cluster.client.pause(request.job)
    until(lambda: f"job {request.job} was still paused" in cluster.client.schedules()[0].problem)
    assert len(cluster.client.jobs()) == 1
    cluster.client.cancel(request.job)
    until(lambda: len(cluster.client.jobs()) == 2)
