"""The supervisor is killed after each write that moves or deletes history, and nothing is lost."""

import pytest

from harness.proxy import Proxy
from harness.teams.history import CODE, TEAM, one
from harness.waiting import until

# What it has just sent, and to whom. It is killed before it hears the reply.
POINTS = {
    "a job is read": ("redis", b'"notifies"'),
    "its copy is stored": ("s3", b".1 HTTP"),
    "it is replaced with its stub": ("redis", b'"is_given_up"'),
    "a file is held": ("redis", b'"all":true'),
    "a file has left Redis": ("redis", b'"moved":["'),
    "counts are named": ("redis", b'"written":["'),
    "counts are stored": ("s3", b".counts HTTP"),
    "counts are committed": ("redis", b'"replaced"'),
}


@pytest.mark.parametrize("point", POINTS)
def test_a_job_and_its_files_outlast_a_kill(s3_shop, s3, cluster, point):
    shop, (where, sent) = s3_shop, POINTS[point]
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "1"
    old = cluster.ready(
        *(cluster.spawn(r, CHORDAL_STORE_URL=None) for r in ("supervisor", "worker"))
    )
    job = cluster.run(plan=one("writer"), workspace=shop.workspace({"a.txt": "one"}))
    events, diff = cluster.client.events(job.id), cluster.client.diff(job.id)
    for each in old:
        each.kill()

    proxies = {"redis": Proxy(cluster.redis.port), "s3": Proxy(s3.port)}
    proxies[where].hold_replies_after(sent)
    url = f"redis://127.0.0.1:{proxies['redis'].port}/0"
    killed = cluster.spawn("supervisor", CHORDAL_REDIS_URL=url, **s3.variables(proxies["s3"].port))
    until(lambda: proxies[where].is_holding)
    killed.kill(with_children=True)
    for each in proxies.values():
        each.close()
    assert (cluster.client.status(job.id), cluster.client.diff(job.id)) == (job, diff)

    # As if the minutes had passed for which its holds and its new counts are left alone.
    for name in ("chordal:shop:blob-holds", "chordal:shop:trash"):
        for each in shop.redis.zrange(name, 0, -1):
            shop.redis.zadd(name, {each: 1}, xx=True)
    cluster.team(TEAM, CODE).supervisor()
    shop.archived(job.id)
    shop.settled()
    assert not [key for key in cluster.redis.keys() if ":job:" in key or ":blob:" in key]
    assert (cluster.client.events(job.id), cluster.client.diff(job.id)) == (events, diff)
    cluster.client.delete(job.id)
    assert shop.objects() == {}
