"""The HTTP API, as a program uses it."""

import io
import itertools
import json
import socket
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.model import subtask
from harness.providers.streams import Stream
from harness.server import Server, events
from harness.teams import shop
from harness.waiting import until

TEAM, CODE = shop.TEAM, shop.CODE


@pytest.fixture
def http(server, model):
    shop.script(model)
    return server.http()


def run(http, goal="Say hello", **more):
    made = http.post("/v1/jobs", json={"goal": goal, **more})
    assert made.status_code == 201, made.text
    return http.get(made.headers["location"], params={"wait": 50}).json()


def refusal(reply):
    assert set(reply.json()) == {"error", "code"}
    return reply.status_code, reply.json()["code"]


def test_a_job_is_what_status_prints_and_a_key_gives_it_again(running, http):
    job = run(http, id="order-1")
    assert (job["answer"], job) == ("hello", running.cli("status", job["id"], "--json").json)
    again = http.post(
        "/v1/jobs", json={"goal": job["goal"]}, headers={"Idempotency-Key": "order-1"}
    )
    assert again.json()["id"] == job["id"]
    assert refusal(http.get(f"/v1/jobs/{job['id'][:8]}")) == (404, "not_found")
    assert refusal(http.post(f"/v1/jobs/{job['id']}/cancel")) == (409, "wrong_state")
    assert http.post(f"/v1/jobs/{job['id']}/fork", json={"redo": ["a"]}).json()["forked_from"]
    assert http.delete(f"/v1/jobs/{job['id']}").status_code == 200
    assert http.get(f"/v1/jobs/{job['id']}").status_code == 404


def test_a_string_is_never_a_path(running, http, model):
    path = str(running.write("plan.json", '[{"worker": "clerk"}]'))
    for body in ({"plan": path}, {"workspace": str(running.folder)}, {"model": f"local:{path}"}):
        assert refusal(http.post("/v1/jobs", json={"goal": "Say it", **body})) == (422, "bad_input")
    run(http, input=path)
    assert (path in model.asked[0].prompt, '"worker"' in model.asked[0].prompt) == (True, False)


def test_uploaded_files_come_back_as_downloads_a_diff_and_an_archive(http):
    files = [("files", ("docs/größe.txt", b"3")), ("files", (".env", b"KEY=1"))]
    made = http.post("/v1/jobs", data={"goal": "File it", "limits": '{"rounds": 2}'}, files=files)
    path = made.headers["location"]
    job = http.get(path, params={"wait": 50}).json()
    assert (job["left_out"], job["limits"]["rounds"]) == ([".env"], 2)
    assert http.get(f"{path}/files").json() == ["docs/größe.txt", "notes.html"]
    assert http.get(f"{path}/files/docs/größe.txt").content == b"3"
    page = http.get(f"{path}/files/notes.html").headers
    assert (page["content-type"], page["content-disposition"][:10]) == (
        "application/octet-stream",
        "attachment",
    )
    assert http.get(f"{path}/diff").json()["patch"] == http.get(f"{path}/patch").text != ""
    archive = zipfile.ZipFile(io.BytesIO(http.get(f"{path}/export").content))
    assert archive.read("files/docs/größe.txt") == b"3"
    assert http.get(f"{path}/files/..%2F..%2Fetc%2Fpasswd").status_code == 404
    assert "sandbox" in http.get(f"{path}/report").headers["content-security-policy"]


def test_an_archive_does_not_follow_a_link_out_of_the_workspace(running, http, tmp_path):
    (tmp_path / "private").write_text("of the server's machine")
    (folder := tmp_path / "workspace").mkdir()
    (folder / "link").symlink_to(tmp_path / "private")
    job = running.run("File it", workspace=folder)
    archive = zipfile.ZipFile(io.BytesIO(http.get(f"/v1/jobs/{job.id}/export").content))
    assert not any(b"server's machine" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize("name", ["../x", "/etc/x", "a/../../x", ".git/config", "a//b", "x" * 300])
def test_a_files_name_cannot_leave_the_workspace(http, name):
    reply = http.post("/v1/jobs", data={"goal": "File it"}, files={"files": (name, b"1")})
    assert refusal(reply) == (422, "bad_input")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b'{"goal": ', "not valid JSON"),
        (b'{"gaol": "x"}', 'mean "goal"'),
        (b'{"goal": "x", "input": NaN}', "cannot hold"),
        (b'{"goal": "x", "limits": {"usd": -1}}', "usd"),
        (b"[" * 100_000, "nested"),
        (b"\xff", "not valid JSON"),
    ],
    ids=range(6),
)
def test_a_wrong_body_is_refused_with_its_cause(http, body, said):
    reply = http.post("/v1/jobs", content=body)
    assert (refusal(reply), said in reply.json()["error"]) == ((422, "bad_input"), True)


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_its_limit_is_refused_before_its_end(server, http, declared):
    framing = "Content-Length: 9999999999" if declared else "Transfer-Encoding: chunked"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        head = f"Host: here\r\nAuthorization: Bearer {http.token.token}\r\n{framing}"
        connection.sendall(f"POST /v1/jobs HTTP/1.1\r\n{head}\r\n\r\n".encode())
        connection.sendall(b"" if declared else b"FFFFFFF\r\n" + b" " * 1_100_000)
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


def test_lists_are_paged_by_cursor_and_filtered(http):
    made = [run(http, f"Refund {n}", scope="paged")["id"] for n in range(5)]
    for path, key, expected in (("/v1/jobs", "id", made[::-1]), ("/v1/requests", "job", made)):
        found, query = [], {"scope": "paged", "limit": 2}
        while query.get("cursor", "") is not None:
            page = http.get(path, params=query).json()
            found, query["cursor"] = found + [each[key] for each in page["items"]], page["next"]
        assert found == expected
    assert http.get("/v1/jobs?scope=paged&state=done").json() == {"items": [], "next": None}
    assert refusal(http.get("/v1/jobs?cursor=nonsense")) == (422, "bad_input")


def test_a_search_finds_each_word_and_no_short_one_by_chance_in_an_id(http):
    def found(path, search):
        items = http.get(path, params={"search": search, "scope": "found"}).json()["items"]
        return [each["id"] for each in items]

    job, _ = (run(http, f"Refund {each}", scope="found") for each in ("red lamp", "red rug"))
    assert found("/v1/jobs", "lamp rEFUND") == [job["id"]]
    for path, id in (("/v1/jobs", job["id"]), ("/v1/requests", job["requests"][0]["id"])):
        assert (found(path, id[3:8]), found(path, id[3:7])) == ([id], [])


def test_a_verdict_is_recorded_under_the_tokens_name(running, http):
    job = run(http, "Refund it")
    path = f"/v1/requests/{job['requests'][0]['id']}"
    done = http.post(f"{path}/approve", json={"arguments": {"euros": 40}}).json()
    assert (done["verdict"], done["by"]) == ("approved", http.token.name)
    assert done["arguments"] == {"euros": 40, "card": shop.CARD}
    assert refusal(http.post(f"{path}/reject")) == (409, "wrong_state")
    assert (running.wait(job["id"]).state, running.marks("refund")) == ("done", [f"40 {shop.CARD}"])


def test_a_stream_resumes_across_a_killed_server_with_no_gap_or_repeat(running, http):
    doomed, job = Server(running), running.submit("Wait here")
    with doomed.http().stream("GET", f"/v1/jobs/{job}/events") as reply:
        first = list(itertools.islice(events(reply), 3))
        doomed.process.kill()
    running.release("slow")
    with http.stream(
        "GET", f"/v1/jobs/{job}/events", headers={"Last-Event-ID": first[-1]["id"]}
    ) as reply:
        rest = list(events(reply))
    assert first + rest == [each.model_dump(mode="json") for each in running.client.events(job)]


def test_a_user_hears_the_answer_and_only_the_public_workers(server, running, model):
    model.worker = lambda asked: Stream(["For ", asked.prompt[-8:]])
    model.supervisor = lambda asked: Stream(['{"answer": "All ', 'done."}'], tool="finish")
    plan = [subtask("open", "writer"), subtask("closed", "thinker")]
    job = running.submit(plan=plan, scope="heard", thread="t")
    with server.http("user", scope="heard").stream(
        "GET", f"/v1/jobs/{job}/events?text=true"
    ) as reply:
        heard = list(events(reply))
    assert {each["subtask"] for each in heard if each["kind"] == "text"} == {"open", None}
    assert "Do closed" not in json.dumps(heard)


def test_many_submissions_at_once_open_no_more_connections_to_redis(cluster):
    http = Server(cluster.team(TEAM, CODE)).http()
    with ThreadPoolExecutor(30) as pool:
        replies = pool.map(lambda _: http.post("/v1/jobs", json={"goal": "Go."}), range(120))
        assert {each.status_code for each in replies} == {201}
    assert len(cluster.redis.client.client_list()) <= 6


def test_revoking_ends_open_streams_waits_and_cookies(server, running, http):
    doomed, browser, job = server.http(), server.http(None), running.submit("Wait here")
    assert browser.post("/sign-in", data={"token": doomed.token.token}).status_code == 303
    assert browser.get("/v1/team").status_code == 200
    path = f"/v1/jobs/{job}/events"
    with doomed.stream("GET", path) as one, browser.stream("GET", path) as other:
        assert running.cli("token", "revoke", doomed.token.name).status == 0
        assert "job_done" not in [each["kind"] for reply in (one, other) for each in events(reply)]
    assert [each.get("/v1/team").status_code for each in (doomed, browser, http)] == [401, 401, 200]


def test_a_token_is_printed_once_and_redis_holds_only_its_digest(running, server):
    context = running.write("ada.json", '{"customer": "c1"}')
    words = ["token", "create", "ada", "--role", "user", "--scope", "ada", "--context", context]
    made = running.cli(*words, "--json").json
    assert (set(made), running.cli(*words).status) == ({"name", "role", "token"}, 2)
    assert made["token"] not in running.cli("token", "list", "--json").stdout
    stored = running.redis.folder.rglob("*.aof")
    assert b"c1" in (data := b"".join(each.read_bytes() for each in stored))
    assert made["token"].encode() not in data
    assert "needs a scope" in running.cli("token", "create", "bob", "--role", "user").stderr


def test_a_user_has_the_tokens_context_a_budget_and_a_limit_on_unfinished_jobs(
    server, running, http
):
    user = server.http("user", scope="limited", context={"customer": "c1"})
    job = running.client.status(run(user)["id"])
    assert (job.subtasks[0].output["context"], job.limits.tokens) == ({"customer": "c1"}, 500_000)
    replies = [user.post("/v1/jobs", json={"goal": "Wait here"}) for _ in range(4)]
    assert (refusal(replies[3]), "retry-after" in replies[3].headers) == ((429, "too_many"), True)
    user.post(f"/v1/jobs/{replies[0].json()['id']}/cancel")
    assert user.post("/v1/jobs", json={"goal": "Say it"}).status_code == 201


def test_a_user_is_held_to_a_rate(cluster):
    server = Server(cluster.team(TEAM.replace("upload_mb: 1", "user_requests_per_minute: 2"), CODE))
    user, operator = server.http("user", scope="s"), server.http()
    assert [user.get("/v1/jobs").status_code for _ in range(3)] == [200, 200, 429]
    assert {operator.get("/v1/jobs").status_code for _ in range(3)} == {200}


def test_while_redis_is_away_the_answer_is_503_and_a_stream_goes_on_afterwards(cluster, model):
    shop.script(model)
    cluster.team(TEAM, CODE).start()
    http, job = Server(cluster).http(), cluster.submit("Wait here")
    until(lambda: cluster.marks("slow"))
    with http.stream("GET", f"/v1/jobs/{job}/events") as stream:
        heard = events(stream)
        next(heard)
        cluster.redis.kill()
        reply = http.get("/v1/jobs")
        assert (refusal(reply), http.get("/healthz").status_code) == (
            (503, "redis_unavailable"),
            503,
        )
        assert cluster.redis.url not in reply.text
        cluster.redis.start()
        cluster.release("slow")
        assert list(heard)[-1]["kind"] == "job_done"


def test_schemathesis_finds_no_server_error(server, http, tmp_path):
    words = ["run", f"{server.url}/openapi.json", "-H", f"Authorization: Bearer {http.token.token}"]
    words += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
    words += ["--seed", "1", "--max-examples", "10", "--phases", "fuzzing"]
    # These would wait for a job, or take this test's token away.
    words += ["--exclude-operation-id-regex", "create_chat_completion|revoke_token"]
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"]
    ran = subprocess.run([*command, *words], capture_output=True, text=True, cwd=tmp_path)
    assert ran.returncode == 0, ran.stdout[-6000:] + ran.stderr
