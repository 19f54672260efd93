"""With a store, workspaces and large results live there."""

import os

import pytest

import chordal
from harness.model import subtask
from harness.teams.history import CODE, TEAM, one
from harness.waiting import until

MB = 2**20


def test_no_workspace_passes_through_redis_nor_does_a_large_file_that_is_written(any_shop, cluster):
    cluster.start()
    folder = any_shop.workspace({"a.txt": "from the user"})
    plan = [*one("writer", "made by a worker ", input=200_000), *one("reader", after=["writer"])]
    job = cluster.run(plan=plan, workspace=folder)
    assert job.answer[1] == {"a.txt": "from the user", "made.txt": "made by a worker mad"}
    assert any_shop.has("from the user") and any_shop.has("made by a worker " * 1000)
    assert len(cluster.redis.everything()) < MB


def test_large_results_leave_redis_while_their_job_runs(shop, cluster):
    cluster.start()
    plan = [*one("large", "ab"), *one("length", after=["large"]), *one("slow", after=["length"])]
    job = cluster.submit(plan=plan)
    until(lambda: cluster.marks("slow") and shop.has("ab" * 1000))
    until(lambda: b"ab" * 1000 not in cluster.redis.contents())
    assert [each.output for each in cluster.client.status(job).subtasks][:2] == [
        "ab" * 100_000,
        200_000,
    ]
    cluster.release("slow")
    assert cluster.wait(job).answer == ["ab" * 100_000, 200_000, "slow"]

    shop.archived(job)
    shop.settled()
    again = cluster.run(plan=one("large", "ab"))
    assert again.subtasks[0].cached and again.answer == ["ab" * 100_000]
    for each in (job, again.id):
        cluster.client.delete(each)
    assert cluster.run(plan=one("large", "ab")).answer == again.answer
    assert len(cluster.marks("large")) == 2


def sparse(folder, megabytes):
    folder.mkdir()
    for n in range(megabytes // 100):
        with (folder / f"{n}.bin").open("w") as file:
            os.truncate(file.fileno(), 100 * MB)
    return folder


def test_a_workspace_may_be_ten_gigabytes_only_with_a_store(shop, cluster, tmp_path):
    def submit(folder, **variables):
        return cluster.cli("submit", "Go.", "--workspace", folder, **variables)

    medium = sparse(tmp_path / "medium", 600)
    refused = submit(medium, CHORDAL_STORE_URL=None)
    assert "limit of 512 MB. With CHORDAL_STORE_URL set" in refused.stderr
    assert "limit of 10 GB" in submit(sparse(tmp_path / "large", 10_300)).stderr
    assert submit(medium).status == submit(medium, CHORDAL_STORE_URL=None).status == 0
    assert shop.redis.info("memory")["used_memory_peak"] < 20 * MB


def test_a_file_that_the_store_has_altered_is_never_read_and_is_mended_by_the_next_upload(
    shop, cluster
):
    cluster.supervisor()
    job = cluster.submit(plan=one("reader"), workspace=shop.workspace({"a.txt": "the truth"}))
    [path] = [path for path, content in shop.objects().items() if content == b"the truth"]
    (shop.folder / path).write_text("a lie")
    cluster.worker()
    assert (
        "A file of the job is missing from the store, or is altered"
        in cluster.wait(job).subtasks[0].error
    )
    assert cluster.run(plan=one("reader"), workspace=shop.workspace({})).state == "done"
    cluster.client.resume(job)
    assert cluster.wait(job).answer == [{"a.txt": "the truth"}]


def test_what_is_in_redis_moves_by_itself_once_a_store_is_set(shop, cluster):
    old = [cluster.supervisor(CHORDAL_STORE_URL=None), cluster.worker(CHORDAL_STORE_URL=None)]
    folder = shop.workspace({"a.txt": "in Redis at first"})
    done = cluster.run(plan=one("writer"), workspace=folder)
    running = cluster.submit(
        plan=[*one("slow"), subtask("r", "reader", after=["slow"])], workspace=folder
    )
    until(lambda: cluster.marks("slow"))
    assert not shop.folder.exists() and not shop.redis.exists("chordal:shop:ended")

    old[0].kill()
    cluster.supervisor()
    shop.archived(done.id)
    until(lambda: b"in Redis at first" not in cluster.redis.contents())
    cluster.release("slow")
    assert cluster.wait(running).answer == ["slow", {"a.txt": "in Redis at first"}]
    assert (
        cluster.client.status(done.id) == done and "+Hello." in cluster.client.diff(done.id).patch
    )


def test_the_local_cluster_keeps_its_history_in_a_folder_of_its_home(cluster, tmp_path):
    cluster.team(TEAM.replace("  helpers: {team: helpers}\n", ""), CODE)
    cluster.write("plan.yaml", "[{id: r, worker: reader, instruction: Read.}]")
    (folder := tmp_path / "files").mkdir()
    (folder / "a.txt").write_text("kept at home")
    words = "run", "--plan", "plan.yaml", "--workspace", folder, "--json"
    job = cluster.cli(*words, CHORDAL_REDIS_URL=None).json

    def stored(home):
        return [each.read_bytes() for each in (home / "store").rglob("*") if each.is_file()]

    assert b"kept at home" in stored(tmp_path / "home")
    (tmp_path / "home").rename(moved := tmp_path / "moved")
    local = {"CHORDAL_REDIS_URL": None, "CHORDAL_HOME": moved}
    assert cluster.cli("export", job["id"], tmp_path / "out", **local).status == 0
    assert (tmp_path / "out/files/a.txt").read_text() == "kept at home"
    assert cluster.cli("delete", job["id"], **local).status == 0
    assert len(stored(moved)) == 1


@pytest.mark.parametrize(
    "url", ["/folder", "file://folder", "s3://", "s3://key:word@bucket", "ftp://x"]
)
def test_a_url_that_is_no_store_is_refused_and_not_repeated(monkeypatch, url):
    monkeypatch.setenv("CHORDAL_STORE_URL", url)
    with pytest.raises(
        chordal.InputError, match="CHORDAL_STORE_URL should be file:///folder"
    ) as said:
        chordal.Client()
    assert "word" not in str(said.value)


def test_a_turn_never_goes_on_without_a_file_of_its_thread_that_is_lost(shop, cluster):
    cluster.supervisor()
    cluster.submit(plan=one("reader"), workspace=shop.workspace({"a.txt": "one"}), thread="t")
    shop.settled()
    [path] = [path for path, content in shop.objects().items() if content == b"one"]
    (shop.folder / path).unlink()
    cluster.worker()
    for _ in range(2):
        turn = cluster.run(plan=one("reader"), thread="t")
        assert turn.state == "failed" and "missing from the store" in turn.model_dump_json()
        shop.settled()
