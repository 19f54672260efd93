"""A body within its size limit is answered briefly, and within 1.5 GB, even several at once.

benchmarks/heavy_bodies.py times these and the slower ones.
"""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import heavy_bodies
from harness.cluster import Cluster
from harness.heavy_bodies import LARGE, MB, SMALL
from harness.server import Server

QUICK = ("tiny values", "long numbers", "each over 500,000", "wide text")
CASES = SMALL | {name: LARGE[name] for name in (*QUICK, "a form of tiny values")}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("heavy")).team(heavy_bodies.TEAM, heavy_bodies.CODE)
    heavy_bodies.cap_memory(server := Server(cluster))
    yield server
    cluster.close()


@pytest.mark.parametrize("name", CASES)
def test_several_at_once_each_get_a_short_answer(capped, name):
    heavy, content = CASES[name], CASES[name].make().encode()
    callers = [capped.http(heavy.role, scope=f"c{n}") for n in range(3)]
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda http: heavy.post(http, content), callers))
    assert [each.status_code for each in replies] == [heavy.status] * 3, replies[0].text[:500]
    assert max(len(each.text) for each in replies) < 4000
    assert "Traceback" not in capped.process.log


def test_uploads_that_never_end_hold_up_nobody_else(capped):
    slow, other = capped.token("user", scope="slow"), capped.http("user", scope="other")
    head = f"Host: here\r\nAuthorization: Bearer {slow.token}\r\nContent-Length: {60 * MB}"
    connections = [socket.create_connection(("127.0.0.1", capped.port), 30) for _ in range(8)]
    for each in connections:
        each.sendall(f"POST /v1/jobs HTTP/1.1\r\n{head}\r\n\r\n".encode() + b" " * 150_000)
    assert other.post("/v1/jobs", json={"input": "a" * MB}).status_code == 201
    for each in connections:
        each.close()


def test_commas_and_digits_inside_text_are_no_values(capped):
    text = ('1,2,"x\\",[{' + "7" * 200) * 10_000 + ",,,," * 600_000
    http = capped.http()
    assert http.post("/v1/jobs", json={"input": text}).status_code == 201
    parts = {"input": (None, text), "files": ("a.csv", text)}
    assert http.post("/v1/jobs", files=parts).status_code == 201


def test_a_large_input_with_an_id_is_the_same_job_again_and_keeps_its_whole_goal(capped):
    http, body = capped.http(), {"goal": "Long. " * 200, "input": [1.5] * 50_000, "id": "again"}
    first, second = (http.post("/v1/jobs", json=body).json() for _ in range(2))
    assert (second["id"], second["goal"]) == (first["id"], body["goal"])
    assert http.post("/v1/jobs", json=body | {"input": [2.5] * 50_000}).status_code == 409


def test_a_name_cannot_be_both_a_file_and_a_folder(capped):
    files = [("files", (name, b"1")) for name in ("a/b/c", "a.txt", "a-b", "a")]
    reply = capped.http().post("/v1/jobs", data={"goal": "Go."}, files=files)
    assert reply.json()["error"] == '"a" is given both as a file and as a folder.'
