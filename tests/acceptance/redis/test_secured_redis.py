"""A Redis that wants a password or TLS works, and its password is shown nowhere."""

import contextlib
import json

import psutil
import pytest

from chordal_cluster.queue import celery_app
from chordal_schemas.errors import InputError
from harness.cluster import Cluster
from harness.model import subtask
from harness.redis_server import RedisServer
from harness.waiting import free_port, until
from harness.web import fetch, scrape

# Whatever is done to the characters in the middle, the word at either end would give it away.
WORD = "swordfish"
PASSWORD = f"{WORD}@:/#?%41&=+[é]'{WORD}"
TEAM = """
name: vault
supervisor: {merge: collect}
workers:
  echo: {description: Returns its input., function: tools.py:echo}
"""
CODE = """
def echo(assignment):
    return assignment.input
"""


@pytest.fixture
def secured(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(**how):
            cluster = Cluster(tmp_path, redis=RedisServer(tmp_path / "redis", **how))
            stack.callback(cluster.close)
            return cluster.team(TEAM, CODE)

        yield make


def test_a_job_runs_with_a_password_full_of_special_characters(secured):
    cluster = secured(login=PASSWORD)
    cluster.start()
    assert cluster.run(plan=[subtask("a", "echo", input=7)]).answer == [7]
    assert "WARNING" not in cluster.logs()


def test_a_job_runs_over_tls_and_the_password_reaches_no_log_page_or_process_list(secured):
    cluster = secured(login=("chordal", PASSWORD), tls=True)
    flower, metrics = free_port(), free_port()
    cluster.spawn("flower", "--port", flower, FLOWER_INSPECT_TIMEOUT=300)
    cluster.spawn("metrics", "--port", metrics)
    _, worker = cluster.start()
    assert cluster.run(plan=[subtask("a", "echo", input=7)]).answer == [7]
    assert scrape(metrics)['chordal_jobs{state="done",team="vault"}'] == 1

    until(lambda: fetch(flower, "/"))
    name = worker.log.partition(" is ready")[0].split()[-1]
    until(lambda: "conf" in json.loads(fetch(flower, "/api/workers?refresh=1").text).get(name, {}))
    shown = [fetch(flower, path).text for path in ("/", "/broker", "/api/workers")]
    assert "vault.echo" in shown[1]
    for process in cluster.processes:
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        shown += [" ".join(each.cmdline()) for each in family]
    shown.append(cluster.cli("doctor").stdout)

    cluster.redis.kill()
    until(lambda: "Redis is out of reach" in worker.log or "Connection to broker" in worker.log)
    shown += [process.log for process in cluster.processes]
    assert [text for text in shown if WORD in text] == []
    assert WORD.encode() not in cluster.redis.everything()


def test_a_wrong_password_or_certificate_is_refused_without_showing_the_password(secured):
    cluster = secured(login=PASSWORD, tls=True)
    url = cluster.redis.url
    cases = {
        url.replace(WORD, f"{WORD}2"): (5, "invalid username-password pair"),
        url.partition("?")[0]: (5, "certificate verify failed"),
        url.replace("127.0.0.1", "localhost"): (5, "Hostname mismatch"),
        f"rediss://:{WORD}/#{WORD}@127.0.0.1:{cluster.redis.port}": (2, "percent-encoded"),
    }
    started = [
        (cluster.spawn("workers", CHORDAL_REDIS_URL=wrong), *expected)
        for wrong, expected in cases.items()
    ]
    for process, status, cause in started:
        ran = process.wait()
        assert (ran.status, cause in ran.stderr) == (status, True), ran.stderr
        assert WORD not in ran.stderr
        assert "Traceback" not in ran.stderr


def test_celery_checks_the_certificates_name_too(secured):
    url = secured(tls=True).redis.url.replace("127.0.0.1", "localhost")
    app = celery_app.build(url)
    with pytest.raises(Exception, match="Hostname mismatch"):
        app.backend.client.ping()
    with pytest.raises(Exception, match="Hostname mismatch"), app.connection() as broker:
        broker.connect()


def test_a_password_given_in_the_query_is_used_and_masked_by_celery(secured):
    redis = secured(login=WORD).redis
    app = celery_app.build(f"redis://127.0.0.1:{redis.port}?password={WORD}&db=3&socket_timeout=9")
    app.backend.client.set("written", "here")
    with app.connection() as broker:
        assert broker.channel().client.get("written") == b"here"
    assert redis.client.info("keyspace").keys() == {"db3"}
    assert WORD not in repr(app.conf.table())
    with pytest.raises(InputError, match="percent-encoded"):
        celery_app.build(f"redis://:{WORD}/#{WORD}@127.0.0.1:{redis.port}")
