"""deploy/kubernetes, checked by a real API server, with each pod's container run as a process."""

import contextlib
import json
import re
import shlex
import subprocess
from urllib.parse import urlsplit

import trustme
import yaml

from harness.cluster import Cluster
from harness.model import subtask
from harness.services import ROOT, Services, documented, tool, write_passwords
from harness.waiting import free_port, until
from harness.web import fetch, scrape

# KEDA's own schema comes only with KEDA, so the server takes any scaler.
SCALERS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: scaledobjects.keda.sh}
spec:
  group: keda.sh
  scope: Namespaced
  names: {plural: scaledobjects, kind: ScaledObject}
  versions:
    - {name: v1alpha1, served: true, storage: true,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
"""


@contextlib.contextmanager
def api_server(folder):
    """Gives a function that runs kubectl against it. It has no nodes, so it runs nothing."""
    kubectl, etcd, server = map(tool, ("kubectl", "etcd", "kube-apiserver"))
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, authority = free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls")
    (folder / "tokens").write_text("test,test,1,system:masters\n")
    commands = [
        f"{etcd} --listen-client-urls {store} --advertise-client-urls {store}"
        f" --listen-peer-urls {peers} --heartbeat-interval 10 --election-timeout 100",
        f"{server} --etcd-servers {store} --bind-address 127.0.0.1 --secure-port {port}"
        " --advertise-address 127.0.0.1 --endpoint-reconciler-type none"
        " --tls-cert-file tls --tls-private-key-file tls --token-auth-file tokens"
        " --service-account-key-file tls --service-account-signing-key-file tls"
        " --service-account-issuer test --service-cluster-ip-range 10.96.0.0/24",
    ]
    reach = f"--server https://127.0.0.1:{port} --certificate-authority ca.pem --token test"

    def run(words, given=None):
        command = [kubectl, *reach.split(), *shlex.split(words)]
        how = {"cwd": folder, "env": {"HOME": str(folder)}, "capture_output": True, "text": True}
        return subprocess.run(command, input=given, **how)

    with contextlib.ExitStack() as stack:
        started = []
        for command in commands:
            started.append(stack.enter_context(subprocess.Popen(command.split(), cwd=folder)))
            stack.callback(started[-1].kill)

        def ready():
            assert [process.poll() for process in started] == [None, None]
            return run("get --raw /readyz").returncode == 0

        until(ready)
        yield run


def test_an_api_server_accepts_both_variants_under_its_strictest_policy(tmp_path):
    write_passwords(tmp_path)
    (tmp_path / "store.env").write_text("CHORDAL_STORE_URL=s3://bucket/prefix\n")
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    commands = (each.removeprefix("kubectl ") for each in documented("kubectl"))
    namespace, secret, store, apply, remove, apply_ha = commands
    with api_server(tmp_path) as kubectl:
        assert kubectl("create --filename -", SCALERS).returncode == 0

        def succeed(*commands):
            for words in commands:
                ran = kubectl(words)
                assert (ran.returncode, ran.stderr) == (0, "")

        def stored(kind):
            items = json.loads(kubectl(f"get {kind} --namespace chordal --output json").stdout)
            return {each["metadata"]["name"]: each["spec"] for each in items["items"]}

        succeed(
            namespace,
            "label namespace chordal pod-security.kubernetes.io/warn=restricted",
            secret,
            store,
            "wait --for condition=established crd/scaledobjects.keda.sh",
            f"{apply} --validate=strict --warnings-as-errors",
        )
        assert len(stored("deployments")) == 8

        succeed(remove, f"{apply_ha} --validate=strict --warnings-as-errors")
        deployments, scalers = stored("deployments"), stored("scaledobjects").values()
        redis, services = stored("statefulsets")["redis"], stored("services")
        [rule] = stored("networkpolicies")["redis"]["ingress"]

    least = {name: each["replicas"] for name, each in deployments.items()}
    least |= {each["scaleTargetRef"]["name"]: each["minReplicaCount"] for each in scalers}
    assert least == dict.fromkeys(deployments, 2) | {"flower": 1}
    for each in deployments.values():
        [spread] = each["template"]["spec"]["topologySpreadConstraints"]
        assert spread["topologyKey"] == "kubernetes.io/hostname"

    assert (redis["replicas"], redis["podManagementPolicy"]) == (3, "Parallel")
    pod, labels = redis["template"]["spec"], redis["template"]["metadata"]["labels"]
    [apart] = pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert apart["topologyKey"] == "kubernetes.io/hostname"
    assert apart["labelSelector"]["matchLabels"].items() <= labels.items()
    # The three pods can reach each other on both ports, before they are ready.
    ports = {p["name"]: p["containerPort"] for each in pod["containers"] for p in each["ports"]}
    assert rule["from"][0]["podSelector"]["matchLabels"].items() <= labels.items()
    assert {each["port"] for each in rule["ports"]} == ports.keys()
    assert "redis" not in services
    for service in (services[f"redis-{place}"] for place in range(3)):
        assert service["publishNotReadyAddresses"] and service["clusterIP"] != "None"
        assert {each["name"]: each["targetPort"] for each in service["ports"]} == ports


def test_the_pods_start_and_each_scaler_reads_its_own_specialtys_backlog(tmp_path):
    built = subprocess.check_output([tool("kubectl"), "kustomize", ROOT / "deploy/kubernetes"])
    objects = list(yaml.safe_load_all(built))
    containers = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]["containers"][0]
        for each in objects
        if each["kind"] in ("Deployment", "StatefulSet")
    }
    secret = write_passwords(tmp_path)
    for each in containers.values():
        given = [source["secretRef"]["name"] for source in each.get("envFrom", [])]
        of_nodes = {role: ["chordal", "model-keys", "store"] for role in ("supervisor", "worker")}
        assert given == (of_nodes | {"serve": ["store"]}).get(each.get("args", [""])[0], [])

    def environment(name):
        found = {}
        for each in containers[name]["env"]:
            value = each.get("value") or secret[each["valueFrom"]["secretKeyRef"]["key"]]
            found[each["name"]] = re.sub(r"\$\((\w+)\)", lambda known: found[known[1]], value)
        return found

    def probe(name, kind):
        return containers[name][kind]["exec"]["command"]

    services = Services(tmp_path, secret["REDIS_PASSWORD"])
    with contextlib.closing(Cluster(tmp_path, redis=services).use(services.team)) as cluster:

        def start(name):
            return services.start(cluster, containers[name]["args"], environment(name))

        redis = containers["redis"]["command"], environment("redis")
        services.start_redis(*redis, probe("redis", "readinessProbe"))
        assert services.run(probe("syntax", "livenessProbe"), environment("syntax")) == 1
        start("metrics")
        start("flower")
        cluster.ready(start("supervisor"), start("server"))
        assert fetch(services.ports["8300"], "/healthz").status == 200
        backlog = {"syntax": 9, "security": 30, "performance": 0, "practices": 1}
        plan = [subtask(f"{w}-{n}", w) for w, size in backlog.items() for n in range(size)]
        job = cluster.submit(plan=plan)
        until(lambda: cluster.states(job))

        read = {}
        for scaler in (each["spec"] for each in objects if each["kind"] == "ScaledObject"):
            name, trigger = scaler["scaleTargetRef"]["name"], scaler["triggers"][0]["metadata"]
            port = services.ports[str(urlsplit(trigger["url"]).port)]
            read[name] = scrape(port)[trigger["valueLocation"]]
            assert containers[name]["args"][1:] == [name, "--concurrency", trigger["targetValue"]]
        assert read == backlog

        cluster.client.cancel(job)
        cluster.ready(*map(start, backlog))
        assert [each.processes for each in cluster.client.workers()] == [1] * 5
        page = containers["flower"]["readinessProbe"]["httpGet"]["path"]
        assert until(lambda: fetch(services.ports["5555"], page)).status == 200
        assert services.run(probe("syntax", "startupProbe"), environment("syntax")) == 0
        services.kill()
        assert services.run(probe("syntax", "livenessProbe"), environment("syntax")) == 0
