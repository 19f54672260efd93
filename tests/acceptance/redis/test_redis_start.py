"""Redis starts after a crash that cut off a write, and never applies half of a transaction."""

import shutil
import subprocess
from pathlib import Path

import pytest
import redis

from chordal.local.redis_server import START, LocalRedis
from harness.redis_server import RedisServer, program
from harness.services import ROOT

LOG = "appendonlydir/appendonly.aof.1.incr.aof"


def packed(*commands):
    pack = redis.Connection().pack_command
    return b"".join(part for each in commands for part in pack(*each.split(" ")))


TRANSACTION = packed("MULTI", "INCR paid", "SET file x", "EXEC")
HALF = TRANSACTION[: TRANSACTION.index(b"file")]


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """The folder of a Redis that has written something."""
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    server.client.set("kept", 1)
    server.kill()
    return server.folder


def left_of(tail, stopped, folder):
    """What the start leaves of a tail of the log."""
    shutil.copytree(stopped, folder, dirs_exist_ok=True)
    before = (folder / LOG).read_bytes()
    (folder / LOG).write_bytes(before + tail)
    subprocess.run([*START, program(), "--version"], cwd=folder, check=True, capture_output=True)
    after = (folder / LOG).read_bytes()
    assert after.startswith(before)
    return after.removeprefix(before)


def test_the_local_redis_has_none_of_it_after_two_restarts(tmp_path, stopped):
    folder = tmp_path / "redis"
    shutil.copytree(stopped, folder)
    with (folder / LOG).open("ab") as log:
        log.write(HALF)
    for starts in (1, 2):
        local = LocalRedis(tmp_path)
        local.hold()
        try:
            with redis.Redis.from_url(local.url) as client:
                found = client.pipeline().incr("starts").get("kept").get("paid").execute()
        finally:
            local.release()
        assert found == [starts, b"1", None]


def test_it_is_dropped_wherever_it_was_cut(tmp_path, stopped):
    for length in range(len(packed("MULTI")), len(TRANSACTION)):
        tail = TRANSACTION + TRANSACTION[:length]
        assert left_of(tail, stopped, tmp_path) == TRANSACTION, length


@pytest.mark.parametrize(
    "tail",
    [
        TRANSACTION,
        packed("MULTI", "INCR paid") + TRANSACTION + HALF,
        b"damage" + packed("SET later 1"),
        packed("SET value *1\r\n$5\r\nMULTI\r\n", "SET later 1"),
    ],
    ids=["whole", "after earlier damage", "other damage", "a value that looks like one"],
)
def test_nothing_that_was_acknowledged_is_dropped(tmp_path, stopped, tail):
    assert left_of(tail, stopped, tmp_path) == tail


@pytest.mark.parametrize(
    "file", ["docker-compose.yml", "deploy/kubernetes/redis.yaml", "deploy/ha/redis.sh"]
)
def test_each_deployment_starts_redis_in_the_same_way(file):
    def just_before_exec(text):
        text = text[text.index("manifest=") :]
        return text[: text.index("exec ")].split()

    deployed = (ROOT / file).read_text().replace("$$", "$")
    assert just_before_exec(deployed) == just_before_exec(Path(START[1]).read_text())
