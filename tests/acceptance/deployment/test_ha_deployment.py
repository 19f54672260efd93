"""docker-compose.ha.yml and deploy/ha, with each container run as a process.

Each keeps its command, environment and health check, and has an address of its own on loopback.
"""

import contextlib
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import redis
import yaml

from harness.cluster import Cluster
from harness.model import subtask
from harness.redis_server import RedisServer, program
from harness.services import ROOT, documented, tool, write_passwords
from harness.skips import NOT_THIS_PLATFORM
from harness.teams import ledger
from harness.waiting import free_port, until
from harness.web import fetch

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason=f"{NOT_THIS_PLATFORM}: it needs all of 127.0.0.0/8"
)

PLACES = range(3)
KINDS = ("server", "sentinel")
EVERYTHING = [(kind, place) for kind in KINDS for place in PLACES]


@dataclass
class Container:
    address: str
    command: list
    environment: dict
    check: list
    volume: str


def from_compose(folder, network):
    """Returns the six containers, and the URLs that Chordal's containers have."""
    files = shlex.split(documented("export COMPOSE_FILE")[0])[1].partition("=")[2]
    read = subprocess.run(
        [tool("docker-compose"), "--env-file", folder / ".env", "config", "--format", "json"],
        env={"COMPOSE_FILE": files, "REDIS_NETWORK": network},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (read.returncode, read.stderr) == (0, "")
    project, containers = json.loads(read.stdout), {}
    for kind, place in EVERYTHING:
        name = f"{kind}-{place}".replace("server", "redis").replace("redis-0", "redis")
        service = project["services"].pop(name)
        [volume], [config] = service["volumes"], service["configs"]
        assert volume["target"] == "/data" and "ports" not in service
        script = Path(project["configs"][config["source"]]["file"]).read_text()
        containers[kind, place] = Container(
            service["networks"]["default"]["ipv4_address"],
            [{f"/{config['source']}": script}.get(word, word) for word in service["command"]],
            service["environment"],
            ["sh", "-c", service["healthcheck"]["test"][1]],
            volume["source"],
        )
    urls = {each["environment"]["CHORDAL_REDIS_URL"] for each in project["services"].values()}
    return containers, urls


def from_kubernetes(folder, network):
    built = subprocess.check_output([tool("kubectl"), "kustomize", ROOT / "deploy/ha"])
    objects = {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(built)}
    secret = dict(line.split("=") for line in (folder / ".env").read_text().splitlines())
    addresses, links = {}, {}
    for place in PLACES:
        name = f"redis-{place}"
        [pod] = objects["Service", name]["spec"]["selector"].values()
        addresses[pod] = links[f"REDIS_{place}_SERVICE_HOST"] = f"{network}.{10 + place}"

    def environment(container, pod):
        found = dict(links)
        for each in container["env"]:
            if "value" in each:
                value = re.sub(r"\$\((\w+)\)", lambda known: found[known[1]], each["value"])
            elif reference := each["valueFrom"].get("secretKeyRef"):
                value = secret[reference["key"]]
            else:
                value = {"metadata.name": pod}[each["valueFrom"]["fieldRef"]["fieldPath"]]
            found[each["name"]] = value
        return found

    template, containers = objects["StatefulSet", "redis"]["spec"]["template"]["spec"], {}
    [volume] = template["volumes"]
    files = objects["ConfigMap", volume["configMap"]["name"]]["data"]
    for kind, container in zip(KINDS, template["containers"], strict=True):
        mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
        assert container["workingDir"] == mounts["data"]
        scripts = {f"{mounts[volume['name']]}/{name}": text for name, text in files.items()}
        for place in PLACES:
            pod = f"redis-{place}"
            containers[kind, place] = Container(
                addresses[pod],
                [scripts.get(word, word) for word in container["command"]],
                environment(container, pod),
                container["readinessProbe"]["exec"]["command"],
                pod,
            )
    pods = [o["spec"]["template"]["spec"] for o in objects.values() if o["kind"] == "Deployment"]
    urls = {environment(each["containers"][0], None)["CHORDAL_REDIS_URL"] for each in pods}
    return containers, {re.sub(r"redis-\d", lambda name: addresses[name[0]], url) for url in urls}


class Deployment:
    """Stands in for a cluster's `RedisServer` too."""

    def __init__(self, folder, read):
        self.folder, self._read = folder, read
        self.password = write_passwords(folder)["REDIS_PASSWORD"]
        self._ports = {"server": free_port(), "sentinel": free_port()}
        self._running = {}
        self._networks = iter(random.SystemRandom().sample(range(1, 255), 2))
        self.take_new_addresses()

    def take_new_addresses(self):
        self.containers, [url] = self._read(self.folder, f"127.83.{next(self._networks)}")
        self.url = self._local(url)

    def _local(self, text, address=""):
        text = text.replace("\nport ", f"\nbind {address}\nport ")
        text = text.replace("redis-cli -p", f"redis-cli -h {address} -p")
        ports = {"6379": self._ports["server"], "26379": self._ports["sentinel"]}
        return re.sub(r"(?<=[ :])2?6379\b", lambda port: str(ports[port[0]]), text)

    def volume(self, kind, place):
        path = self.folder / "volumes" / self.containers[kind, place].volume
        path.mkdir(parents=True, exist_ok=True)
        return path

    def _how(self, key):
        path = f"{Path(program()).parent}:{os.environ['PATH']}"
        return {"env": self.containers[key].environment | {"PATH": path}, "cwd": self.volume(*key)}

    def log(self, kind, place):
        return self.folder / f"{kind}-{place}.log"

    def start(self, *keys):
        for key in keys or EVERYTHING:
            container, file = self.containers[key], self.log(*key).with_suffix(".sh")
            shell, script, kind = container.command
            file.write_text(self._local(script, container.address))
            with self.log(*key).open("a") as log:
                how = self._how(key) | {"stdout": log, "stderr": log}
                self._running[key] = subprocess.Popen([shell, file, kind], **how)

    def kill(self, *keys):
        stopped = [self._running.pop(key) for key in keys or list(self._running)]
        for process in stopped:
            process.kill()
        for process in stopped:
            process.wait()

    def healthy(self, key):
        container = self.containers[key]
        words = [self._local(word, container.address) for word in container.check]
        return subprocess.run(words, capture_output=True, **self._how(key)).returncode == 0

    def client(self, kind, place, login=True):
        where = self.containers[kind, place].address, self._ports[kind]
        how = {"protocol": 2, "retry": None, "decode_responses": True}
        return redis.Redis(*where, password=self.password if login else None, **how)

    def role(self, place):
        with contextlib.suppress(redis.ConnectionError), self.client("server", place) as client:
            return client.info("replication")["role"]

    def _agreed(self):
        servers = [place for kind, place in self._running if kind == "server"]
        primaries = [place for place in servers if self.role(place) == "master"]
        if len(primaries) != 1:
            return None
        for place in (place for kind, place in self._running if kind == "sentinel"):
            with self.client("sentinel", place) as client:
                view = client.sentinel_master("chordal")
            seen = view["ip"], view["flags"], view["num-slaves"], view["num-other-sentinels"]
            if seen != (self.containers["server", primaries[0]].address, "master", 2, 2):
                return None
        return all(map(self.healthy, self._running)) and primaries

    def settle(self):
        """Waits until all that run are healthy and agree on one primary, and returns its place."""

        def agreed():
            assert {process.poll() for process in self._running.values()} == {None}
            with contextlib.suppress(redis.ConnectionError):
                return self._agreed()

        return until(agreed)[0]

    def write(self, value):
        with self.client("server", self.settle()) as client:
            client.set("kept", value)
        until(lambda: self.read() == {value})

    def read(self):
        found = set()
        for place in (place for kind, place in self._running if kind == "server"):
            with self.client("server", place) as client:
                found.add(client.get("kept"))
        return found


@pytest.fixture
def deployment(request, tmp_path):
    made = Deployment(tmp_path, request.param)
    yield made
    made.kill()
    for log in sorted(tmp_path.glob("se*.log")):
        print(log.name, log.read_text()[-6000:], sep="\n")


def on(*readers):
    return pytest.mark.parametrize("deployment", readers, indirect=True)


def machine(place):
    return [(kind, place) for kind in KINDS]


@on(from_compose, from_kubernetes)
def test_a_job_outlives_the_primarys_machine_which_comes_back_as_a_replica(deployment, tmp_path):
    deployment.start()
    first = deployment.settle()
    wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    for place in PLACES:
        with deployment.client("server", place) as client:
            assert client.config_get(*wanted) == wanted
        with deployment.client("sentinel", place) as client:
            view = client.sentinel_master("chordal")
        assert (view["quorum"], view["down-after-milliseconds"]) == (2, 3000)
    for key in EVERYTHING:
        with pytest.raises(redis.AuthenticationError):
            deployment.client(*key, login=False).ping()

    with contextlib.closing(
        Cluster(tmp_path, redis=deployment).team(ledger.TEAM, ledger.CODE)
    ) as cluster:
        cluster.start()
        pages = {"serve": "/healthz", "flower": "/healthcheck", "metrics": "/metrics"}
        ports = {name: free_port() for name in pages}
        for name, port in ports.items():
            cluster.spawn(name, "--port", str(port))

        def web_servers_answer():
            answers = [fetch(ports[name], page) for name, page in pages.items()]
            return all(answer and answer.status == 200 for answer in answers)

        until(web_servers_answer)
        quick = subtask("a", "clerk", input="quick")
        job = cluster.submit(plan=[quick, subtask("b", "clerk", input="slow", after=["a"])])
        until(lambda: "slow" in cluster.marks("written"))
        deployment.kill(*machine(first))
        assert deployment.settle() != first
        cluster.release("slow")
        assert cluster.wait(job).answer == ["quick", "slow"]
        assert cluster.marks("written").count("quick") == 1
        until(web_servers_answer)
        until(lambda: cluster.cli("alive").status == 0)

        deployment.start(*machine(first))
        assert until(lambda: deployment.role(first)) == "slave"
        deployment.settle()


@on(from_kubernetes)
def test_after_a_failover_all_restart_on_new_addresses_and_keep_the_latest_primary(deployment):
    deployment.start()
    deployment.write("old")
    first = deployment.settle()
    deployment.kill(*machine(first))
    deployment.write("new")
    deployment.kill()

    # The machine that missed the failover is up first, and its own Sentinel still names it.
    deployment.take_new_addresses()
    deployment.start(("sentinel", first))
    until(lambda: deployment.log("sentinel", first).read_text().count("+monitor") == 2)
    log = deployment.log("server", first)
    log.write_text("")
    deployment.start(("server", first))
    until(lambda: log.read_text().count("Waiting for two Sentinels") > 1)
    assert deployment.role(first) is None

    deployment.start(*(key for key in EVERYTHING if key not in machine(first)))
    assert until(lambda: deployment.role(first)) == "slave"
    deployment.settle()
    assert deployment.read() == {"new"}


@on(from_compose)
def test_after_a_power_cut_replicas_wait_for_the_primary_until_one_is_promoted(deployment):
    deployment.start()
    deployment.write("safe")
    first = deployment.settle()
    deployment.kill()
    chosen, other = (place for place in PLACES if place != first)
    for place in (chosen, other):
        deployment.log("server", place).write_text("")
    deployment.start(*machine(chosen), *machine(other))
    for place in (chosen, other):
        until(lambda place=place: "To promote" in deployment.log("server", place).read_text())
        assert deployment.role(place) is None

    request = deployment.volume("server", chosen) / "promote"
    request.touch()
    assert deployment.settle() == chosen
    assert deployment.read() == {"safe"}
    assert not request.exists()


@on(from_kubernetes)
def test_a_primary_that_comes_back_at_once_with_no_disk_does_not_empty_its_replicas(deployment):
    deployment.start()
    deployment.write("safe")
    first = deployment.settle()
    deployment.kill(*machine(first))
    shutil.rmtree(deployment.volume("server", first))
    deployment.start(*machine(first))
    assert until(lambda: deployment.role(first)) == "slave"
    assert deployment.settle() != first
    assert deployment.read() == {"safe"}
    # Its Sentinel may be the one to lead the failover, so it must start out knowing the replicas.
    assert "no-good-slave" not in deployment.log("sentinel", first).read_text()


@on(from_compose)
@pytest.mark.parametrize("source", ["volume", "backup"])
def test_the_first_server_hands_on_the_data_that_it_starts_with(deployment, source):
    volume = deployment.volume("server", 0)
    single = RedisServer(volume)
    try:
        single.client.set("kept", "before")
        single.client.save()
    finally:
        single.kill()
    if source == "backup":
        shutil.rmtree(volume / "appendonlydir")
        (volume / "dump.rdb").rename(volume / "appendonly.aof")
    else:
        (volume / "dump.rdb").unlink()
    deployment.start()
    deployment.settle()
    assert deployment.read() == {"before"}


def test_the_script_refuses_addresses_that_kubernetes_has_not_filled_in(tmp_path):
    given = dict.fromkeys(["SERVERS", "SENTINELS"], "$(REDIS_0_SERVICE_HOST)")
    command = ["/bin/sh", ROOT / "deploy/ha/redis.sh", "sentinel"]
    ran = subprocess.run(command, env=given, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 1 and "must be IP addresses" in ran.stderr
    assert not list(tmp_path.iterdir())
