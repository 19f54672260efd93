"""All that Chordal asks of Redis's ACL. A script that is refused halfway is not undone."""

import json
from collections.abc import Sequence
from typing import Any

from redis.exceptions import NoPermissionError

from chordal_cluster.store.redis.url import RedisUrl
from chordal_schemas.text import listed

Command = tuple[str, ...]
_KEY = "chordal:team:key"
# By how many arguments they take, since Redis checks no command that has too few.
_ON_A_KEY = {
    1: "DEL EXISTS GET GETDEL HGETALL HKEYS HVALS LLEN PERSIST SCARD SMEMBERS UNLINK ZCARD ZPOPMIN",
    2: "COPY EXPIRE HDEL HGET HMGET HSCAN PEXPIRE RENAME RPUSH SADD SET SISMEMBER SREM SSCAN ZREM "
    "ZSCAN ZSCORE",
    3: "HINCRBY HSET HSETNX LRANGE LREM XRANGE ZADD ZCOUNT ZRANGE ZREMRANGEBYRANK ZREMRANGEBYSCORE",
    4: "XADD",
}
STORE: list[Command] = [
    *((name, *[_KEY] * count) for count, names in _ON_A_KEY.items() for name in names.split()),
    ("SCAN", "0"),
    ("TIME",),
    ("EVALSHA", "0", "0"),
    ("PUBSUB", "NUMSUB"),
    ("PUBLISH", "chordal::wake", ""),
    ("SUBSCRIBE", "chordal:team:job:id:on-event"),
    ("UNSUBSCRIBE",),
]
DUMPS: list[Command] = [("TYPE", _KEY), ("PTTL", _KEY)]
"""What an archive or a backup needs besides."""

REFUSED = """#!lua flags=no-writes,no-cluster
local refused = {}
for i, command in ipairs(cjson.decode(ARGV[1])) do
  local known, allowed = pcall(redis.acl_check_cmd, unpack(command))
  if known and not allowed then refused[#refused + 1] = i - 1 end
end
return refused
"""


def of_celery(url: RedisUrl, queues: Sequence[str] = ()) -> list[Command]:
    """What a supervisor or a worker needs besides."""
    database = url.options.get("db", 0)
    return [
        *(("BRPOP", queue, "1") for queue in queues),
        *(("LPUSH", queue, "") for queue in queues),
        ("SET", "celery-taskset-meta-id", ""),
        ("ZRANGEBYSCORE", "_kombu.binding_deadlines", "0", "0"),
        ("PUBLISH", f"/{database}.celeryev/task.sent", ""),
        ("PSUBSCRIBE", f"/{database}.celery.pidbox"),
    ]


def question(commands: list[Command]) -> Command:
    return ("EVAL", REFUSED, "0", json.dumps(commands))


def check(commands: list[Command], reply: Any) -> None:
    """Raises unless the reply to `question` allows them all."""
    if isinstance(reply, Exception):
        raise reply
    if reply:
        names = (" ".join(commands[n][:2]).removesuffix(f" {_KEY}") for n in reply)
        raise NoPermissionError(f"this user may not run {listed(names, 8)}")
