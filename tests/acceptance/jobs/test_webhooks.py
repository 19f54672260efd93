"""Notices posted to a team's URL, as a receiver sees them."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness.waiting import free_port, until
from harness.web import scrape

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
TEAM = """
name: t
notify: {url: "URL", secret_env: HOOK_SECRET}
supervisor: {merge: collect}
workers: {w: {function: "tools.py:work"}}
"""
CODE = "def work(assignment): return 'Grüße'"


@pytest.fixture
def receiver(cluster):
    """`status` gives each post's status, and may block. `posts` holds their bodies and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.posts.append((body, dict(self.headers)))
            self.send_response(server.status())
            self.send_header("location", "/elsewhere")
            self.send_header("retry-after", server.retry_after)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.retry_after = [], lambda: 204, "0"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        cluster.team(TEAM.replace("URL", f"http://127.0.0.1:{server.server_port}/hook"), CODE)
        cluster.environment["HOOK_SECRET"] = SECRET
        yield server
        server.shutdown()


@pytest.mark.parametrize("refusal", [500, 307])
def test_a_notice_is_signed_and_sent_again_under_one_id(cluster, receiver, refusal):
    receiver.status = lambda: 204 if receiver.posts[1:] else refusal
    cluster.start()
    job = cluster.run(plan=[{}])
    until(lambda: receiver.posts[1:] and "chordal:t:notices" not in cluster.redis.keys())

    first, second = (Webhook(SECRET).verify(*each) for each in receiver.posts)
    assert first == second
    assert (first["type"], first["data"]["job"]["answer"]) == ("job_done", ["Grüße"])
    assert first["data"]["job"]["id"] == job.id
    assert len({headers["webhook-id"] for _, headers in receiver.posts}) == 1
    body, headers = receiver.posts[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"job_done", b"job_gone"), headers)


def test_a_receiver_that_never_answers_holds_up_no_job(cluster, model, receiver):
    gate = model.gate()
    receiver.status = lambda: gate.wait() and 204
    cluster.start()
    jobs = [cluster.run(plan=[{}]) for _ in range(20)]
    assert {job.state for job in jobs} == {"done"}
    gate.set()
    until(lambda: len({headers["webhook-id"] for _, headers in receiver.posts}) == len(jobs))


@pytest.mark.parametrize("secret", [None, "whsec_!"])
def test_a_supervisor_does_not_start_with_no_usable_secret(cluster, receiver, secret):
    ran = cluster.cli("supervisor", HOOK_SECRET=secret)
    assert (ran.status, "`notify` needs HOOK_SECRET" in ran.stderr) == (2, True)


def found_by_doctor(cluster):
    found = cluster.client.doctor().findings
    return " ".join(f"{each.level}: {each.text}" for each in found if each.check == "notices")


def test_a_receiver_that_is_gone_is_sent_nothing_more_until_its_url_changes(cluster, receiver):
    receiver.status = lambda: 410
    supervisor, _ = cluster.start()
    for _ in range(2):
        job = cluster.run(plan=[{}]).id
        until(lambda job=job: cluster.events(job, "notice_dead"))
    assert len(receiver.posts) == 1
    assert "error: The receiver of `notify` answered 410" in found_by_doctor(cluster)
    assert "never delivered" in cluster.cli("status", job).stdout

    supervisor.kill()
    receiver.status = lambda: 204
    team = (cluster.folder / "team.yaml").read_text()
    cluster.team(team.replace("/hook", "/hook?v=2"), CODE).supervisor()
    cluster.run(plan=[{}])
    until(lambda: len(receiver.posts) == 2)
    assert "error" not in found_by_doctor(cluster)


def test_a_receiver_that_asks_for_an_hour_gets_no_notice_of_any_job_before(cluster, receiver):
    receiver.status, receiver.retry_after = lambda: 429, "3600"
    cluster.start()
    first = cluster.run(plan=[{}])
    until(lambda: cluster.events(first.id, "notice_failed"))
    cluster.run(plan=[{}])
    later = (first.finished_at.timestamp() + 3600) * 1000
    until(lambda: cluster.redis.client.zcount("chordal:t:notices", later, "+inf") == 2)
    assert len(receiver.posts) == 1


@pytest.mark.parametrize("notify", ['{url: "URL", secret_env: HOOK_SECRET}', "tools.py:tell"])
def test_a_notice_that_always_fails_dies_is_shown_and_goes_with_its_job(cluster, notify):
    team = TEAM.replace('{url: "URL", secret_env: HOOK_SECRET}', notify)
    code = f"{CODE}\ndef tell(job): raise ValueError('no mail today')"
    cluster.team(team.replace("URL", f"http://127.0.0.1:{free_port()}/"), code)
    cluster.environment["HOOK_SECRET"] = SECRET
    cluster.spawn("metrics", "--port", port := free_port())
    cluster.start()
    job, redis = cluster.run(plan=[{}]).id, cluster.redis.client
    until(lambda: f"1 notice being retried. The latest is of job {job}" in found_by_doctor(cluster))

    def is_dead_once_its_wait_is_skipped():
        for notice in redis.zrange("chordal:t:notices", 0, -1):
            redis.zadd("chordal:t:notices", {notice: 0}, xx=True)
        return cluster.events(job, "notice_dead")

    [dead] = until(is_dead_once_its_wait_is_skipped)
    assert ("no mail today" if "tell" in notify else "did not answer") in dead.error
    assert dead.error in cluster.client.status(job).warnings[0]
    assert "1 notice dead" in found_by_doctor(cluster)
    assert scrape(port)['chordal_notices{state="dead",team="t"}'] == 1
    cluster.client.delete(job)
    assert [key for key in cluster.redis.keys() if "notices" in key] == []


def test_a_job_from_before_the_team_had_notify_is_announced_too(cluster, receiver):
    team = (cluster.folder / "team.yaml").read_text()
    job = cluster.team(team.replace("notify:", "#"), CODE).submit(plan=[{}])
    cluster.team(team, CODE).start()
    assert job.encode() in until(lambda: receiver.posts)[0][0]
