"""The `local` model, with a stand-in for llama-server and another for Hugging Face."""

import hashlib
import http.client
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from chordal_cluster.models import catalog
from chordal_cluster.models.local import llama_server, local_files
from chordal_cluster.programs import server_monitor
from chordal_schemas.errors import SetupError
from harness.waiting import until

GGUF = b"GGUF" + bytes(300_000)
ALTERNATIVES = ["API_KEY", "--model", "local:PATH.gguf", "base_url"]

LLAMA_SERVER = """
import json, os, signal, socketserver, sys
from http.server import BaseHTTPRequestHandler

flags = dict(zip(sys.argv, sys.argv[1:]))
with open(os.environ["LAUNCHES"], "a") as launches:
    print(os.getpid(), file=launches)
weights = open(flags["--model"], "rb").read()
if weights == b"GGUF unknown":
    sys.exit("unknown model architecture")
if weights == b"GGUF huge":
    os.kill(os.getpid(), signal.SIGKILL)
key = open(flags["--api-key-file"]).read()

class Handler(BaseHTTPRequestHandler):
    loading = 2

    def do_GET(self):
        Handler.loading -= 1
        allowed = self.path == "/health" or self.headers["Authorization"] == "Bearer " + key
        self.send_response(503 if Handler.loading >= 0 else 200 if allowed else 401)
        self.end_headers()
        context = os.environ["LLAMA_ARG_CTX_SIZE"]
        self.wfile.write(json.dumps({"pid": os.getpid(), "context": context, **flags}).encode())

socketserver.TCPServer.allow_reuse_address = True
socketserver.TCPServer((flags["--host"], int(flags["--port"])), Handler).serve_forever()
"""

USER = """
import sys
from chordal_cluster.models.local import llama_server
from chordal_schemas.errors import SetupError

try:
    server = llama_server.serve(sys.argv[1])
except SetupError as error:
    sys.exit(str(error))
print(server.base_url, server.api_key, flush=True)
sys.stdin.read()
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requests.append((self.command, path))
        files, status, body = self.server.files, 200, b""
        if self.server.refusal:
            status = self.server.refusal
        elif "/tree/" in path:
            tree = [{"type": "file", "path": file, "size": 1, "oid": "0"} for file in files]
            body = json.dumps(tree).encode()
        elif (file := path.partition("/resolve/main/")[2]) in files:
            body = files[file]
        else:
            status = 404
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(path.encode()).hexdigest())
        self.send_header("X-Repo-Commit", "c" * 40)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.requests, server.refusal = {}, [], None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "LLAMA_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(autouse=True)
def launches(tmp_path, monkeypatch):
    """Puts the stand-in on PATH, and gives the pids of its launches so far."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/server.py").write_text(LLAMA_SERVER)
    program = tmp_path / "bin/llama-server"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{tmp_path}/bin/server.py" "$@"\n')
    program.chmod(0o700)
    record = tmp_path / "launches"
    record.touch()
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.setenv("LAUNCHES", str(record))
    monkeypatch.setenv("CHORDAL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    yield lambda: [int(pid) for pid in record.read_text().split()]
    llama_server.release()


@pytest.fixture
def model(tmp_path):
    (tmp_path / "mon modèle.gguf").write_bytes(GGUF)
    return f"local:{tmp_path}/mon modèle.gguf"


@pytest.fixture
def user():
    """Starts a process that uses a model until its stdin closes.

    Downloads are tested in these too, since huggingface_hub reads its variables only on import.
    """
    started = []

    def start(name):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen([sys.executable, "-c", USER, name], text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        if process.returncode is None:
            process.communicate()


def server_of(process):
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return llama_server.Server(*line.split())


def ask(server):
    url = urlsplit(server.base_url)
    connection = http.client.HTTPConnection(url.netloc, timeout=10)
    try:
        key = {"Authorization": f"Bearer {server.api_key}"}
        connection.request("GET", f"{url.path}/models", headers=key)
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else None
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def refusal(name):
    with pytest.raises(SetupError) as caught:
        llama_server.serve(name)
    assert all(alternative in str(caught.value) for alternative in ALTERNATIVES)
    return str(caught.value)


def test_importing_does_not_load_the_download_libraries():
    code = "import sys, chordal_cluster.models.local.llama_server; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"huggingface_hub", "rattler"} & set(modules)


@pytest.mark.parametrize("name", ["local:", "local:qwen", "local:a/b/weights.bin", "local:a b/c"])
def test_a_malformed_name_is_shown_the_forms(name):
    assert "local:OWNER/REPO/FILE.gguf" in refusal(name)


@pytest.mark.parametrize("path", ["x.gguf", "models/x.gguf", "./a/b/x.gguf", "bin/b/x.gguf"])
def test_a_missing_path_is_named_in_full(path, tmp_path):
    assert f"{tmp_path / path} does not exist" in refusal(f"local:{path}")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (Path.touch, "is not a GGUF file"),
        (lambda path: path.write_text("<html>Sign in</html>"), "is not a GGUF file"),
        (Path.mkdir, "is not a file"),
        (os.mkfifo, "is not a file"),
    ],
)
def test_what_is_no_gguf_file_is_refused_before_a_server_starts(make, cause, launches):
    make(Path("x.gguf"))
    assert cause in refusal("local:x.gguf")
    assert launches() == []


def test_only_a_path_is_anchored_to_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    assert catalog.anchored("local:m/x.gguf", tmp_path) == f"local:{tmp_path}/m/x.gguf"
    assert catalog.anchored("local:~/x.gguf", tmp_path) == "local:/home/ada/x.gguf"
    for name in ["local", "local:a/b", "local:a/b/x.gguf", "openai:x.gguf"]:
        assert catalog.anchored(name, tmp_path) == name


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        (["m-Q8_0.gguf", "m-Q4_K_M.gguf", "m-Q2_K.gguf", "README.md"], "m-Q4_K_M.gguf"),
        (["m-f16.gguf", "m-q8_0.gguf", "mmproj-Q4_K_M.gguf"], "m-q8_0.gguf"),
        (["m.gguf", "imatrix.gguf"], "m.gguf"),
        (["q8_0-00002-of-00002.gguf", "q8_0-00001-of-00002.gguf"], "q8_0-00001-of-00002.gguf"),
        (["q8_0-00001-of-00002.gguf"], None),
        (["a.gguf", "b.gguf"], None),
    ],
)
def test_a_repositorys_most_practical_whole_model_is_chosen(files, chosen):
    assert local_files.choose(files) == chosen


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ("local", 403, "Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf from Hugging Face"),
        ("local:acme/tiny", 403, "refused (HTTP 403)"),
        ("local:acme/tiny", 401, "no such repository"),
        ("local:acme/tiny", None, "holds no GGUF model"),
        ("local:acme/tiny/x.gguf", None, "no such file"),
    ],
)
def test_a_failed_download_names_its_cause_and_the_alternatives(name, status, cause, hub, user):
    hub.refusal = status
    message = user(name).communicate()[1]
    assert all(part in message for part in [cause, *ALTERNATIVES]), message
    assert "Traceback" not in message


def test_a_model_is_announced_and_downloaded_once_and_then_needs_no_network(hub, user, tmp_path):
    shards = ["m-Q4_K_M-00001-of-00002.gguf", "m-Q4_K_M-00002-of-00002.gguf"]
    hub.files = dict.fromkeys([*shards, "m-Q8_0.gguf"], GGUF)
    users = [user("local:acme/tiny"), user("local:acme/tiny")]
    assert {Path(ask(server_of(each))["--model"]).name for each in users} == {shards[0]}
    said = "".join(each.communicate()[1] for each in users)
    announcement = f"Downloading acme/tiny/{shards[0]} (0.6 MB) from Hugging Face to {tmp_path}/hf"
    assert said.count(announcement) == 1
    fetched = [path for method, path in hub.requests if method == "GET" and "/tree/" not in path]
    assert fetched == [f"/acme/tiny/resolve/main/{shard}" for shard in shards]

    hub.requests.clear()
    for name in ["local:acme/tiny", f"local:acme/tiny/{shards[0]}"]:
        later = user(name)
        assert ask(server_of(later))
        assert later.communicate()[1] == ""
    assert hub.requests == []


def test_the_server_is_on_loopback_with_tools_on_and_a_key_that_others_cannot_see(model):
    server = llama_server.serve(model)
    seen = ask(server)
    command = psutil.Process(seen["pid"]).cmdline()
    assert server.base_url == f"http://127.0.0.1:{seen['--port']}/v1"
    assert seen["--host"] == "127.0.0.1"
    assert "--jinja" in command
    assert server.api_key not in " ".join(command) + repr(server)
    assert Path(seen["--api-key-file"]).stat().st_mode & 0o077 == 0


def test_the_users_own_llama_settings_win(model, monkeypatch):
    assert ask(llama_server.serve(model))["context"] == "16384"
    llama_server.release()
    monkeypatch.setenv("LLAMA_ARG_CTX_SIZE", "4096")
    assert ask(llama_server.serve(model))["context"] == "4096"


def test_threads_and_names_of_one_file_share_a_server_until_it_is_released(model, launches):
    with ThreadPoolExecutor(8) as pool:
        servers = set(pool.map(llama_server.serve, [model, "local:mon modèle.gguf"] * 4))
    assert [ask(server)["pid"] for server in servers] == launches()
    assert len(servers) == 1
    llama_server.release()
    assert not running(launches()[0])


def test_two_models_get_a_server_and_a_key_each(model):
    Path("other.gguf").write_bytes(GGUF)
    first, second = llama_server.serve(model), llama_server.serve("local:other.gguf")
    assert ask(first)["--model"] != ask(second)["--model"]
    assert first.api_key != second.api_key


def test_processes_share_one_server_and_the_last_to_exit_stops_it(model, user, launches):
    *others, last = users = [user(model) for _ in range(3)]
    (server,) = {server_of(each) for each in users}
    for other in others:
        other.communicate()
    assert [ask(server)["pid"]] == launches()
    last.communicate()
    assert not running(launches()[0])


def test_the_server_stops_when_its_last_user_is_killed(model, user):
    process = user(model)
    pid = ask(server_of(process))["pid"]
    process.kill()
    assert until(lambda: not running(pid), limit=30)


def test_a_killed_server_comes_back_at_the_same_address(model):
    server = llama_server.serve(model)
    pid = ask(server)["pid"]
    os.kill(pid, signal.SIGKILL)
    assert until(lambda: (seen := ask(server)) and seen["pid"] != pid, limit=30)


def test_a_server_whose_monitor_was_killed_is_taken_over(model, user, launches, tmp_path):
    server = llama_server.serve(model)
    (lock,) = tmp_path.glob(f"home/models/*/{server_monitor.MONITOR}")
    os.kill(int(lock.read_text()), signal.SIGKILL)
    assert until(lambda: not server_monitor.is_held(lock), limit=30)
    assert server_of(user(model)) == server
    assert len(launches()) == 1


@pytest.mark.parametrize(
    ("weights", "cause"),
    [(b"GGUF unknown", "unknown model architecture"), (b"GGUF huge", "keeps crashing")],
)
def test_a_server_that_cannot_load_its_model_says_why(weights, cause, launches):
    Path("x.gguf").write_bytes(weights)
    assert cause in refusal("local:x.gguf")
    assert not any(map(running, launches()))
