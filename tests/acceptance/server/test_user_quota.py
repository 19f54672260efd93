"""One scope's users cannot fill Redis, and what they leave waiting does not lock them out."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.model import delegate, finish, steps, subtask
from harness.server import Server
from harness.teams import shop
from harness.waiting import until

MB = 2**20
TEAM = shop.TEAM.replace("upload_mb: 1", "user_stored_mb: 1, user_requests_per_minute: 9999")
CODE = shop.CODE
SCOPES = (f"scope-{n}" for n in itertools.count())
TEXT = "x" * 90_000


@pytest.fixture
def user(server, model):
    shop.script(model)
    http = server.http("user", scope=(scope := next(SCOPES)))
    http.scope = scope
    return http


def start(user, goal, **more):
    reply = user.post("/v1/jobs", json={"goal": goal, **more})
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def has_room(user, size=800_000):
    """Its job is cancelled, and stays."""
    reply = user.post("/v1/jobs", json={"goal": "Wait here", "input": "x" * size})
    if reply.status_code == 429:
        assert ("user_stored_mb" in reply.text, "retry-after" in reply.headers) == (True, True)
        return False
    return user.post(f"/v1/jobs/{reply.json()['id']}/cancel").is_success


def upload(user, content, **fields):
    return user.post("/v1/jobs", data={"goal": "Say hi", **fields}, files={"files": ("a", content)})


def test_tell_in_a_loop_gets_429_and_the_others_go_on(server, running, user):
    job = start(user, "Wait here")
    until(lambda: running.marks("slow"))
    told = [user.post(f"/v1/jobs/{job}/tell", json={"text": TEXT}).status_code for _ in range(8)]
    assert told == [200] * 5 + [429] * 3
    assert len(running.events(job, "message_sent")) == 5
    assert server.http().post(f"/v1/jobs/{job}/tell", json={"text": TEXT}).status_code == 200
    assert has_room(server.http("user", scope=next(SCOPES)))
    assert not has_room(server.http("user", scope=user.scope))


def test_requests_at_the_same_moment_cannot_pass_the_limit_together(server, running, user):
    other_server = Server(running)
    callers = [each.http("user", scope=user.scope) for each in (server, other_server) * 4]
    before = set(running.redis.client.keys("*:blob:*"))
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda http: upload(http, os.urandom(400_000)).status_code, callers)
        assert sorted(replies) == [201] * 2 + [429] * 6
    blobs = set(running.redis.client.keys("*:blob:*")) - before
    assert sum(map(running.redis.client.strlen, blobs)) < MB
    other_server.process.kill()


@pytest.mark.parametrize("way", ["request", "thread"])
def test_an_answer_with_no_room_is_refused_and_the_question_stays_open(running, user, way):
    (question,) = running.wait(start(user, "Ask me", thread="t")).requests

    def answer(text):
        if way == "thread":
            return user.post("/v1/jobs", json={"goal": text, "thread": "t"})
        return user.post(f"/v1/requests/{question.id}/answer", json={"text": text})

    assert answer("x" * 600_000).status_code == 429
    assert answer("Red.").is_success
    assert running.wait(question.job).answer == "The answer is: Red."


def test_a_chat_with_no_room_leaves_no_record(running, user):
    while has_room(user, 300_000):
        pass
    job = running.submit("Wait here", scope=user.scope)
    for size in (20_000, 2000, 1):
        while user.post(f"/v1/jobs/{job}/tell", json={"text": "x" * size}).is_success:
            pass
    before = len(running.redis.client.keys("*:chat:*"))
    for n in range(5):
        chat = {"model": "shop", "messages": [{"role": "user", "content": f"Say {n}"}]}
        assert user.post("/v1/chat/completions", json=chat).status_code == 429
    assert len(running.redis.client.keys("*:chat:*")) <= before + 1


def test_what_a_job_stores_counts_and_delete_gives_it_back(running, user, model):
    model.supervisor = steps(delegate(subtask("a", "writer")), finish())
    model.worker = lambda asked: "word " * 60_000
    job = running.wait(start(user, "Write."))
    assert (job.state, has_room(user)) == ("done", False)
    running.client.delete(job.id)
    assert running.redis.client.keys(f"*{user.scope}*") == []
    assert has_room(user)


def test_files_count_once_and_until_the_last_turn_that_has_them_is_gone(running, user):
    first = running.wait(upload(user, os.urandom(600_000), thread="t").json()["id"])
    second = running.wait(start(user, "Say more", thread="t"))
    assert has_room(user, 200_000)
    running.client.delete(first.id)
    assert not has_room(user, 500_000)
    running.client.delete(second.id)
    assert has_room(user, 500_000)


def test_erase_gives_the_room_back_and_leaves_no_key(server, running, user):
    assert [has_room(user), has_room(user)] == [True, False]
    server.http(None).post("/sign-in", data={"token": user.token.token})
    running.client.erase(user.scope)
    assert running.redis.client.keys(f"*{user.scope}*") == []
    assert running.redis.client.keys("*:session*") == []
    assert has_room(server.http("user", scope=user.scope))


def test_signing_in_again_and_again_keeps_only_the_newest_sessions(server, running, user):
    browser = server.http(None)
    for _ in range(110):
        browser.post("/sign-in", data={"token": user.token.token})
    assert len(running.redis.client.keys("*:session:*")) == 100
    assert browser.get("/v1/jobs").status_code == 200
    running.client.token_revoke(user.token.name)


@pytest.mark.parametrize("goal", ["Ask me", "Refund it"])
def test_jobs_that_wait_for_a_person_do_not_count_as_unfinished(running, user, goal):
    assert [running.wait(start(user, goal)).state for _ in range(4)] == ["waiting"] * 4
    assert running.wait(start(user, "Say hi")).answer == "hi"


def test_paused_jobs_do_not_count_until_there_are_200_and_then_a_question_gives_way(cluster, model):
    shop.script(model)
    supervisor, _ = cluster.team(shop.TEAM, CODE).start()
    user = Server(cluster).http("user", scope="s")
    approval, question = (cluster.wait(start(user, each)).id for each in ("Refund it", "Ask me"))
    supervisor.kill()
    for _ in range(199):
        cluster.client.pause(start(user, "Say hi"))
    assert [cluster.client.status(each).state for each in (approval, question)] == [
        "waiting",
        "cancelled",
    ]
    reply = user.post("/v1/jobs", json={"goal": "Say hi"})
    assert (reply.status_code, "200 jobs that wait" in reply.text) == (429, True)


def test_retention_gives_the_room_back(cluster, model):
    shop.script(model)
    cluster.team(TEAM + "retention_days: 0.00001\n", CODE).start()
    user = Server(cluster).http("user", scope="s")
    assert has_room(user)
    until(lambda: not cluster.client.jobs())
    assert has_room(user)


def test_a_scope_gets_a_quarter_of_a_small_redis(cluster):
    cluster.redis.client.config_set("maxmemory", 200 * MB)
    server = Server(cluster.team(shop.TEAM.replace("upload_mb: 1", "upload_mb: 64"), CODE))
    user = server.http("user", scope="s")
    assert [has_room(user, 11 * MB) for _ in range(18)] == [True] * 4 + [False] * 14
    assert has_room(server.http("user", scope="other"), 11 * MB)
    assert has_room(server.http(), 11 * MB)


def test_a_job_pauses_before_its_results_fill_redis_and_an_operator_may_resume_it(cluster, model):
    cluster.redis.client.config_set("maxmemory", 40 * MB)
    code = 'def large(assignment): return "x" * 2**20'
    cluster.team('{name: t, workers: {large: {function: "tools.py:large"}}}', code)
    model.supervisor = steps(delegate(*(subtask(f"s{n}", "large") for n in range(60))), finish())
    cluster.start("--concurrency", "2")
    server = Server(cluster)
    job = cluster.wait(start(server.http("user", scope="s"), "Go."))
    assert (job.state, "stores too much" in job.error) == ("paused", True)
    assert has_room(server.http("user", scope="other"), 1000)
    cluster.redis.client.config_set("maxmemory", 0)
    cluster.client.resume(job.id)
    assert cluster.wait(job.id).state == "done"
