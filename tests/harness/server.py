"""A real `chordal serve`, and clients with tokens for it."""

import itertools
import json
import re

import httpx2

NAMES = itertools.count()


class Server:
    def __init__(self, cluster, port=0, **variables):
        self.cluster = cluster
        self.process = cluster.ready(cluster.spawn("serve", "--port", port, **variables))
        self.url = re.search(r"is ready, at (\S+)", self.process.log)[1]
        self.port = int(self.url.rpartition(":")[2])

    def token(self, role="operator", **more):
        return self.cluster.client.token_create(f"{role}-{next(NAMES)}", role, **more)

    def http(self, role="operator", **more):
        """With no role, it has no token."""
        made = role and self.token(role, **more)
        headers = {"authorization": f"Bearer {made.token}"} if made else {}
        # It speaks no TLS, and loading the authorities' certificates takes 40 ms.
        how = {"timeout": 60, "trust_env": False, "verify": False}
        client = httpx2.Client(base_url=self.url, headers=headers, **how)
        client.token = made
        return client


def events(reply):
    """Each server-sent event's JSON."""
    for line in reply.iter_lines():
        if line.startswith("data: "):
            yield json.loads(line.removeprefix("data: "))
