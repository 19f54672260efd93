"""docker-compose.yml, as Compose itself reads it, with each service run as a process."""

import json
import shlex
import shutil
import signal
import subprocess

import pytest
import redis

from harness.cluster import Cluster
from harness.model import subtask
from harness.services import ROOT, Services, documented, tool, write_passwords
from harness.teams import ledger
from harness.waiting import until
from harness.web import fetch

SERVERS = {"server", "flower", "metrics"}


def compose(folder, *words):
    files = ["--file", ROOT / "docker-compose.yml", "--env-file", folder / ".env"]
    return subprocess.run([tool("docker-compose"), *files, *words], capture_output=True, text=True)


class Stack:
    def __init__(self, folder):
        self.passwords = write_passwords(folder)
        read = compose(folder, "config", "--format", "json")
        assert (read.returncode, read.stderr) == (0, "")
        self.defined = json.loads(read.stdout.replace("$$", "$"))["services"]
        self.services = Services(folder, self.passwords["REDIS_PASSWORD"])
        self.cluster = Cluster(folder, redis=self.services)

    def check(self, name):
        kind, *words = self.defined[name]["healthcheck"]["test"]
        return ["sh", "-c", *words] if kind == "CMD-SHELL" else words

    def run(self, name, command, **how):
        return self.services.run(command, self.defined[name]["environment"], **how)

    def start(self, name):
        given = self.defined[name]["command"], self.defined[name]["environment"]
        if name == "redis":
            return self.services.start_redis(*given, self.check(name))
        return self.services.start(self.cluster, *given)


@pytest.fixture
def stack(tmp_path):
    made = Stack(tmp_path)
    yield made
    print(made.cluster.logs())
    made.cluster.close()


def test_the_services_do_a_job_pass_their_health_checks_and_stop_gracefully(stack, tmp_path):
    cluster = stack.cluster.use(stack.services.team)
    stack.start("redis")
    assert stack.run("supervisor", stack.check("supervisor")) == 1
    names = [name for name in stack.defined if name != "redis"]
    # Twice, as with --scale security=2.
    processes = [stack.start(name) for name in [*names, "security"]]
    cluster.ready(*(p for p, n in zip(processes, names + [""], strict=True) if n not in SERVERS))

    code = tmp_path / "code"
    code.mkdir()
    (code / "shop.py").write_text("def total(text):\n    return eval(text)\n")
    job = cluster.run(workspace=code)
    assert job.state == "done"
    assert "shop.py:2" in job.answer
    serving = {each.name: each.processes for each in cluster.client.workers()}
    assert serving == dict.fromkeys(set(names) - SERVERS, 1) | {"security": 2}
    assert {finding.level for finding in cluster.client.doctor().findings} == {"ok"}

    for name in ("supervisor", *SERVERS):
        until(lambda name=name: stack.run(name, stack.check(name)) == 0)
    assert fetch(stack.services.ports["8300"], f"/v1/jobs/{job.id}").status == 401
    flower = stack.services.ports["5555"]
    assert fetch(flower, "/").status == 401
    assert fetch(flower, "/", stack.passwords["FLOWER_BASIC_AUTH"]).status == 200
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", stack.services.ports["6379"], retry=None).ping()
    for process in processes:
        process.signal(signal.SIGTERM)
    assert [process.wait().status for process in processes] == [0] * len(processes)


def test_only_the_web_servers_are_published_and_nothing_stops_a_worker_from_scaling(stack):
    for name, service in stack.defined.items():
        hosts = [port["host_ip"] for port in service.get("ports", [])]
        assert hosts == (["127.0.0.1"] if name in SERVERS else [])
        assert not {"container_name", "hostname"} & service.keys()
        assert name in SERVERS or service["stop_grace_period"]
        assert service["healthcheck"]["test"]


@pytest.mark.parametrize(
    "files", [["docker-compose.yml"], ["docker-compose.yml", "docker-compose.ha.yml"]]
)
def test_every_key_in_dot_env_reaches_the_supervisor_and_the_workers_alone(tmp_path, files):
    write_passwords(tmp_path)
    keys = dict.fromkeys(["GEMINI_API_KEY", "AZURE_OPENAI_API_KEY", "OWN_KEY", "HOOK_SECRET"], "k")
    with (tmp_path / ".env").open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in keys.items())
    words = [word for name in files for word in ("--file", shutil.copy(ROOT / name, tmp_path))]
    read = subprocess.check_output([tool("docker-compose"), *words, "config", "--format", "json"])
    for name, service in json.loads(read)["services"].items():
        is_node, given = service["command"][0] in ("supervisor", "worker"), service["environment"]
        assert {key: given[key] for key in keys if key in given} == (keys if is_node else {})
        assert bool(given.get("FLOWER_BASIC_AUTH")) == (name == "flower")
        assert "start_interval" not in service["healthcheck"]  # Docker before 25 refuses it.


def test_compose_says_which_password_is_missing(tmp_path):
    (tmp_path / ".env").write_text("FLOWER_BASIC_AUTH=a:b\n")
    assert (
        "REDIS_PASSWORD is missing a value: write it in .env" in compose(tmp_path, "config").stderr
    )


def test_all_that_read_or_write_files_share_the_store_and_a_bucket_can_replace_it(tmp_path):
    def stores():
        services = json.loads(compose(tmp_path, "config", "--format", "json").stdout)["services"]
        return {n: each for n, each in services.items() if n not in ("redis", "flower", "metrics")}

    write_passwords(tmp_path)
    for each in stores().values():
        [volume] = each["volumes"]
        assert each["environment"]["CHORDAL_STORE_URL"] == f"file://{volume['target']}"
        assert volume["source"] == "store"
    bucket = {"CHORDAL_STORE_URL": "s3://bucket", "AWS_SECRET_ACCESS_KEY": "k"}
    with (tmp_path / ".env").open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in bucket.items())
    assert all(bucket.items() <= each["environment"].items() for each in stores().values())


def test_a_backup_restores_ended_jobs_and_resumes_a_running_one(stack, tmp_path):
    cluster = stack.cluster.team(ledger.TEAM, ledger.CODE)
    cluster.environment["CHORDAL_STORE_URL"] = (tmp_path / "store").as_uri()
    stack.start("redis")
    processes = cluster.start()
    ended = cluster.run(plan=[subtask("a", "clerk", input="early")])
    plan = [subtask("a", "clerk", input="quick"), subtask("b", "clerk", input="slow", after=["a"])]
    running = cluster.submit(plan=plan)
    until(lambda: "slow" in cluster.marks("written"))

    backup, restore = (shlex.split(each)[-2:] for each in documented("docker compose run"))
    assert stack.run("supervisor", ["chordal", *backup]) == 0
    for process in processes:
        process.kill()
    stack.services.kill()
    for volume in ("data/appendonlydir", "store"):
        shutil.rmtree(tmp_path / volume)
    stack.start("redis")
    assert stack.run("supervisor", ["chordal", *restore]) == 0

    cluster.release("slow")
    cluster.start()
    assert cluster.client.status(ended.id) == ended
    cluster.client.resume(running)
    assert cluster.wait(running).answer == ["quick", "slow"]
    assert cluster.marks("written") == ["early", "quick", "slow", "slow"]
