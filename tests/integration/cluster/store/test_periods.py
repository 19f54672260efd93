"""The days and months that scripts work out are the calendar's."""

import itertools
import json
from datetime import UTC, datetime, timedelta

from chordal_cluster.store.redis.scripts import Script
from harness.redis_server import RedisServer

PERIODS = Script("return collect(arg, periods_at)")


def milliseconds(moment):
    return round(moment.timestamp() * 1000)


def test_each_months_first_and_last_moment_are_in_it(tmp_path):
    starts = [datetime(1970 + n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in range(130 * 12 + 1)]
    moments, wanted = [], []
    for number, (start, end) in enumerate(itertools.pairwise(starts)):
        for moment, day_ends in ((start, start + timedelta(1)), (end - timedelta(0, 0, 1000), end)):
            moments.append(milliseconds(moment))
            wanted.append((f"m{number}", milliseconds(end), milliseconds(day_ends)))
    redis = RedisServer(tmp_path)
    try:
        found = json.loads(redis.client.eval(PERIODS.source, 0, json.dumps(moments))[0])["result"]
    finally:
        redis.kill()
    assert [(e["month"]["name"], e["month"]["ends"], e["day"]["ends"]) for e in found] == wanted
