"""The team behind the stored fixtures, and a form for Redis's contents that any Redis can load."""

import json
import re
import socket
import tempfile
from pathlib import Path

from harness.cluster import Cluster
from harness.model import Model, call, delegate, finish, steps, subtask

HOST = re.compile(r"(?<=-[a-z2-7]{8})@[\w.-]+")
TEAM = """
name: kept
memory: true
workers:
  clerk: {tools: [Write, tools.py:refund, {use: "tools.py:pay", approval: true}]}
"""
CODE = """
def refund(context: dict) -> str:
    return f"refund {mark('refund')} for {context['customer']}"

def pay() -> str:
    return f"payment {mark('pay')}"
"""


def script(model, hold):
    def supervise(asked):
        goal = asked.prompt.rpartition("Goal: ")[2].split()[0]
        return finish("", include=["a"]) if asked.step else delegate(subtask("a", "clerk", goal))

    def second(asked):
        if asked.prompt.startswith("Hold"):
            hold()
        return call("pay") if asked.prompt.startswith("Wait") else call("refund")

    first = [call("Write", file_path="notes.txt", content="two\n"), call("refund")]
    work = steps(first, second, lambda asked: ", ".join(asked.results[1:]))
    model.supervisor = supervise
    model.worker = lambda asked: work(asked) if asked.tools else "A lesson."


def _spelled(value):
    if isinstance(value, dict):
        return _spelled(list(value.items()))
    if isinstance(value, list | tuple):
        return list(map(_spelled, value))
    return value.decode("latin-1") if isinstance(value, bytes) else value


def dump(redis):
    readers = {
        "string": redis.get,
        "hash": redis.hgetall,
        "list": lambda key: redis.lrange(key, 0, -1),
        "set": lambda key: sorted(redis.smembers(key)),
        "zset": lambda key: redis.zrange(key, 0, -1, withscores=True),
        "stream": redis.xrange,
    }
    kinds = {key: redis.type(key).decode() for key in sorted(redis.keys("chordal:*"))}
    # In a running cluster, a key may go just after it is listed.
    there = {key: kind for key, kind in kinds.items() if kind != "none"}
    return {key.decode(): [kind, _spelled(readers[kind](key))] for key, kind in there.items()}


def _raw(value):
    if isinstance(value, list):
        return list(map(_raw, value))
    return value.encode("latin-1") if isinstance(value, str) else value


def load(redis, keys):
    writers = {
        "string": redis.set,
        "hash": lambda key, pairs: redis.hset(key, mapping=dict(pairs)),
        "list": lambda key, items: redis.rpush(key, *items),
        "set": lambda key, items: redis.sadd(key, *items),
        "zset": lambda key, pairs: redis.zadd(key, dict(pairs)),
        "stream": lambda key, rows: [redis.xadd(key, dict(pairs), id) for id, pairs in rows],
    }
    for key, (kind, value) in keys.items():
        writers[kind](key, _raw(value))


def write_fixture(record, name):
    with tempfile.TemporaryDirectory() as scratch:
        model = Model()
        cluster = Cluster(Path(scratch), model)
        try:
            text = json.dumps(record(cluster, model), indent=1)
        finally:
            cluster.close()
    # Processes name their host, and a job names the folder that it came from.
    text = HOST.sub("@host", text).replace(f'\\"{socket.gethostname()}\\"', '\\"host\\"')
    Path(__file__).with_name(name).write_text(text.replace(scratch, "/scratch") + "\n")
