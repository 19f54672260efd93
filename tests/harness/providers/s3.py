"""A real S3 server on loopback: SeaweedFS, which checks each request's signature."""

import contextlib
import itertools
import json
import shutil
import subprocess
import urllib.request

from obstore.exceptions import BaseError
from obstore.store import S3Store

from chordal_cluster.programs import install
from harness.waiting import free_port, until

KEY, SECRET, BUCKET = "chordal-tests", "s3-secret-0123456789", "history"
PORTS = "master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc"
PREFIXES = itertools.count()


class S3Server:
    def __init__(self, folder):
        actions = [f"{each}:{BUCKET}" for each in ("Read", "Write", "List")]
        user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        (folder / "users.json").write_text(
            json.dumps({"identities": [user | {"actions": actions}]})
        )
        names = [*PORTS.split(), "s3.port", "s3.port.grpc"]
        ports = {name: free_port() for name in names}
        self.port = ports["s3.port"]
        options = ports | {"dir": ".", "ip": "127.0.0.1", "s3.config": "users.json"}
        options |= {"s3.port.iceberg": 0, "master.telemetry": "false", "volume.max": 100}
        options |= {"master.peers": "none", "volume.minFreeSpace": "100MiB"}
        options |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock"}
        program = shutil.which("weed") or install.fetch("weed", "seaweedfs")
        command = [program, "server", "-s3", *(f"-{k}={v}" for k, v in options.items())]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        bucket = f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/"

        def works(step):
            assert self.process.poll() is None, (folder / "log").read_text()[-3000:]
            with contextlib.suppress(OSError, BaseError):
                return step() or True

        until(lambda: works(lambda: opener.open(urllib.request.Request(bucket, method="POST"))))
        until(lambda: works(lambda: self.open(f"s3://{BUCKET}").put("ready", b"yes")))

    def variables(self, port=None):
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        return keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}"}

    def new_url(self):
        return f"s3://{BUCKET}/test-{next(PREFIXES)}"

    def open(self, url):
        config = {name.lower(): value for name, value in self.variables().items()}
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        return S3Store.from_url(url, config=config, **options)

    def close(self):
        self.process.kill()
        self.process.wait()
