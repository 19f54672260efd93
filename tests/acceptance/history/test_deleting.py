"""`delete`, `erase` and retention reach the store, and the workers' copies."""

import pytest

import chordal
from chordal.testing import call
from harness.model import steps
from harness.teams.history import CODE, TEAM, one
from harness.waiting import until


def cached(cluster):
    return b"".join(each.read_bytes() for each in (cluster.root / "tmp").glob("*/blobs/*"))


def test_delete_removes_what_only_that_job_had_with_no_process_running(any_shop, cluster):
    supervisor, _ = cluster.start()
    first, second = (
        cluster.run(f"Goal {n}.", plan=one("writer", f"made {n}"), workspace=folder).id
        for n in (1, 2)
        for folder in [any_shop.workspace({"shared.txt": "shared", "own.txt": f"own {n}"})]
    )
    any_shop.archived(first, second)
    any_shop.settled()
    supervisor.kill()

    cluster.client.delete(first)
    assert not any(map(any_shop.has, ["Goal 1.", "made 1", "own 1"]))
    cluster.client.export(second, cluster.root / "out")
    assert (cluster.root / "out/files/shared.txt").read_text() == "shared"
    cluster.client.delete(second)
    assert any_shop.objects() == {}
    until(lambda: b"own" not in cached(cluster))


def test_erase_leaves_nothing_of_a_scope_in_the_store_or_in_redis(any_shop, cluster, model):
    cluster.start()
    model.worker = steps(call("post", text="private words"), "private words")
    folder = any_shop.workspace({"a.txt": "private words"})
    jobs = [
        cluster.run("private words", plan=plan, scope="acme", thread="chat", workspace=folder).id
        for plan in (one("clerk"), one("large", "private words"), one("helpers"), one("reader"))
    ]
    kept = cluster.run(plan=one("echo"), scope="other").id
    any_shop.archived(kept, *jobs)
    assert any_shop.has("private words") and b"private words" in cached(cluster)

    assert cluster.client.erase("acme").jobs == 4
    assert not any_shop.has("private words") and b"private words" not in cluster.redis.contents()
    assert all(kept in path for path in any_shop.objects())
    assert not [key for key in cluster.redis.keys() if ":job:" in key or ":effects:" in key]
    until(lambda: b"private words" not in cached(cluster))


def test_a_deleted_turn_leaves_the_copy_of_the_turn_that_took_its_effects(shop, cluster, model):
    cluster.start()
    model.worker = steps(call("post", text="private words"), "Done.")
    first = shop.archived(cluster.run(plan=one("clerk"), thread="chat").id)
    second = cluster.run(plan=one("echo"), thread="chat").id
    shop.settled()
    cluster.client.status(first)
    cluster.client.status(second)
    shop.settled()
    cluster.client.delete(first)
    assert not shop.has("private words")
    shop.settled()
    assert not shop.has("private words") and cluster.client.status(second).state == "done"


def test_retention_deletes_an_archived_job_and_its_files(shop, cluster):
    cluster.team(TEAM + "retention_days: 1", CODE).start()
    job = cluster.run(plan=one("writer"), workspace=shop.workspace({"a.txt": "one"})).id
    shop.archived(job)
    shop.redis.zadd("chordal:shop:due", {f"delete chordal:shop:job:{job}": 0}, xx=True)
    until(lambda: shop.objects() == {} and cluster.client.jobs() == [])
    assert [(each.action, each.by) for each in cluster.client.audit()] == [
        ("job_deleted", "retention")
    ]


def test_without_the_store_erase_fails_and_the_files_go_once_it_is_back(shop, cluster):
    cluster.team(TEAM.replace("archive_seconds: 0", "archive_seconds: 5"), CODE).supervisor()
    cluster.submit(plan=one("reader"), workspace=shop.workspace({"a.txt": "one"}), scope="acme")
    shop.folder.rename(cluster.root / "away")
    with pytest.raises(chordal.StoreUnavailableError, match="its files are still in the store"):
        cluster.client.erase("acme")
    (cluster.root / "away").rename(shop.folder)
    until(lambda: shop.objects() == {})


@pytest.mark.parametrize("first", ["erase", "delete"])
def test_one_lost_copy_keeps_no_other_turn_from_being_erased(shop, cluster, model, first):
    cluster.start()
    model.worker = steps(call("post", text="private words"), "Done.")
    plans = one("clerk"), one("helpers"), one("echo")
    turns = [cluster.run("private words", plan=p, thread="chat", scope="acme").id for p in plans]
    shop.settled()
    [holder] = shop.redis.hvals("chordal:shop:archived-records")
    [copy] = shop.folder.rglob(f"{(lost := holder.decode().rpartition(':')[2])}.*")
    copy.unlink()
    if first == "delete":
        cluster.client.delete(lost)
        with pytest.raises(
            chordal.StateError, match="in the store that had its side effects is lost"
        ):
            cluster.client.status(min(set(turns) - {lost}))
    assert cluster.client.erase("acme").lost == ([lost] if first == "erase" else [])
    assert shop.objects() == {} and b"private words" not in cluster.redis.contents()
