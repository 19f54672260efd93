"""A team whose jobs leave Redis as soon as they end, and ways to see where their history is."""

import contextlib
import gzip

from obstore.store import LocalStore

from harness.model import subtask
from harness.waiting import until

TEAM = """
name: shop
archive_seconds: 0
supervisor: {merge: "tools.py:merge"}
workers:
  echo: {function: "tools.py:echo"}
  large: {function: "tools.py:large", cache: true}
  length: {function: "tools.py:length"}
  writer: {function: "tools.py:write"}
  reader: {function: "tools.py:read"}
  flaky: {function: "tools.py:flaky", tries: 1}
  slow: {function: "tools.py:slow"}
  waiter: {function: "tools.py:wait"}
  payer: {function: "tools.py:pay_directly", repeatable: false}
  helpers: {team: helpers}
  clerk:
    tools:
      - {use: "tools.py:pay", approval: true}
      - tools.py:post
      - tools.py:charge
"""
HELPERS = """
name: helpers
supervisor: {plan: "tools.py:plan", merge: "tools.py:merge"}
workers:
  echo: {function: "tools.py:echo"}
"""
CODE = '''
def plan(job):
    return [{"id": "inner", "worker": "echo", "instruction": "From below."}]


def merge(job):
    return [each.output for each in job.subtasks]


def echo(assignment):
    return assignment.instruction


def large(assignment):
    mark("large")
    return assignment.instruction * 100_000


def length(assignment):
    return sum(map(len, assignment.results.values()))


def write(assignment):
    text = assignment.instruction * (assignment.input or 1)
    Path(assignment.workspace, "made.txt").write_text(text)
    hold("write") if assignment.instruction == "held" else None
    return "written"


def read(assignment):
    return {each.name: each.read_text()[:20] for each in Path(assignment.workspace).glob("*.txt")}


def flaky(assignment):
    if not (HERE / "flaky.released").exists():
        raise ValueError(assignment.instruction)
    return "mended"


def slow(assignment):
    mark("slow")
    hold("slow")
    return "slow"


def wait(assignment):
    return assignment.wait_for("paid", timeout=3600)


def pay_directly(assignment):
    return f"payment {mark('pay', assignment.instruction)}"


def pay(euros: int) -> str:
    """Pay."""
    if euros == 13:
        raise TimeoutError("The bank is silent.")
    return f"payment {mark('pay', euros)}"


def post(text: str) -> str:
    """Post."""
    return f"post {mark('post', text)}"


def charge(euros: int, idempotency_key: str) -> str:
    """Charge."""
    mark("charge", idempotency_key)
    hold("charge")
    return "charged"
'''


def one(worker, instruction="Hello.", **more):
    return [subtask(worker, worker, instruction, **more)]


class Shop:
    """The team on a cluster that has a store: a folder, or a prefix on an `S3Server`."""

    def __init__(self, cluster, monkeypatch, s3=None, team=TEAM):
        self.cluster, self._s3, self.redis = cluster, s3, cluster.redis.client
        self.folder = cluster.root / "store"
        self.url = s3.new_url() if s3 else self.folder.as_uri()
        cluster.team(HELPERS, CODE, "helpers").team(team, CODE)
        cluster.environment |= {"CHORDAL_STORE_URL": self.url} | (s3.variables() if s3 else {})
        # The test's own client is given no store, and so uses the cluster's.
        for name, value in s3.variables().items() if s3 else ():
            monkeypatch.setenv(name, value)

    def workspace(self, files, name="workspace"):
        (folder := self.cluster.root / name).mkdir(exist_ok=True)
        for file, text in files.items():
            (folder / file).write_text(text)
        return folder

    def is_archived(self, job):
        return self.redis.hexists("chordal:shop:archived", job)

    def archived(self, *jobs):
        until(lambda: all(map(self.is_archived, jobs)))
        return jobs[0]

    def settled(self):
        """Returns once the archiver has nothing left to do."""
        lists = ["ended", "loaded", "expired", "blob-users", "blob-holds"]
        until(
            lambda: (
                not self.redis.exists(*(f"chordal:shop:{each}" for each in lists))
                and not self.redis.zcount(
                    "chordal:shop:trash", 0, (self.redis.time()[0] + 120) * 1000
                )
            )
        )

    def objects(self):
        """What each holds, unzipped, by its path. The cluster's marker is left out."""
        store, found = self._s3.open(self.url) if self._s3 else LocalStore(self.folder), {}
        for path in (each["path"] for page in store.list() for each in page):
            with contextlib.suppress(FileNotFoundError):
                content = bytes(store.get(path).bytes())
                found[path] = gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
        return {path: each for path, each in found.items() if not path.endswith("chordal-store")}

    def has(self, text):
        return any(text.encode() in each for each in self.objects().values())

    def bytes_in_redis(self):
        keys = self.redis.scan_iter("chordal:shop:*", count=1000)
        return sum(self.redis.memory_usage(key, samples=0) or 0 for key in keys)
