"""A team whose code crashes, blocks its event loop or holds the GIL."""

import contextlib
import threading

from harness.model import subtask

TEAM = """
name: rough
supervisor: {merge: collect}
workers:
  agent: {}
  segfaults: {function: "tools.py:segfaults"}
  exits: {function: "tools.py:exits"}
  blocks: {function: "tools.py:blocks", timeout: 2, tries: 1}
  blocks_inside: {function: "tools.py:blocks_inside", timeout: 2, tries: 1}
  regex: {function: "tools.py:regex", timeout: 2, tries: 1}
  async_regex: {function: "tools.py:async_regex", timeout: 2, tries: 1}
  sleeps: {function: "tools.py:sleeps", timeout: 2, tries: 1}
  thread_regex: {function: "tools.py:thread_regex", timeout: 1, tries: 1}
  thread_sleeps: {function: "tools.py:thread_sleeps", timeout: 3, tries: 1}
  leaves_thread: {function: "tools.py:leaves_thread"}
  lucky: {function: "tools.py:second_time_lucky", timeout: 6, tries: 1}
  hangs: {function: "tools.py:hangs", timeout: 1, tries: 1}
  child_exits: {function: "tools.py:child_exits", tries: 1}
  threaded: {function: "tools.py:threaded", timeout: 5, tries: 1}
  validated: {tools: [tools.py:with_validator], timeout: 3, tries: 1}
  spins: {function: "tools.py:spins", timeout: 1, tries: 1}
  hogs: {function: "tools.py:hogs"}
  patient: {function: "tools.py:patient", tries: 1}
  brief: {function: "tools.py:brief", timeout: 3, tries: 1}
  quick: {function: "tools.py:quick", timeout: 1, tries: 1}
  tool_user: {tools: [tools.py:crashing_tool]}
  ruled: {tools: [{use: "tools.py:pay", approval: "tools.py:crashing_rule"}]}
"""
CODE = """
import ctypes, re, threading
from decimal import Decimal

def segfaults(assignment=None):
    ctypes.string_at(0)

def exits(assignment):
    os._exit(9)

async def blocks(assignment):
    mark("blocks")
    time.sleep(600)

async def blocks_inside(assignment):
    await asyncio.gather(blocks(assignment))

def regex(assignment):
    re.match(r"(a+)+$", "a" * 80 + "b")

def sleeps(assignment):
    ctypes.PyDLL(None).sleep(600)  # It holds the GIL as a regex does, but spares the CPU.

async def async_regex(assignment):
    regex(assignment)

async def thread_regex(assignment):
    await asyncio.to_thread(regex, assignment)

async def thread_sleeps(assignment):
    await asyncio.to_thread(sleeps, assignment)

def leaves_thread(assignment):
    threading.Thread(target=lambda: hold("thread") or sleeps(None), daemon=True).start()

def second_time_lucky(assignment):
    if mark("lucky") == 1:
        hold("for ever")

async def hangs(assignment):
    await asyncio.to_thread(time.sleep, 600)

async def child_exits(assignment):
    async def child():
        raise SystemExit(3)
    await asyncio.gather(child())

async def threaded(assignment):
    return await asyncio.to_thread(os.getpid)

class Order(BaseModel):
    fault: str

    def model_post_init(self, _):
        globals()[self.fault](None)

def with_validator(order: Order, note: str = "") -> str:
    return "ran"

def spins(assignment):
    try:
        while True:
            pass
    finally:
        mark("stopped")

def hogs(assignment):
    ctypes.PyDLL(None).sleep(5)

async def patient(assignment):
    mark("patient")
    while not (HERE / "go.released").exists():
        await asyncio.sleep(0.02)
    return "finished"

def brief(assignment):
    mark("brief")
    hold("go")

async def quick(assignment):
    return os.getpid()

def crashing_tool() -> str:
    segfaults()

def pay(euros: Decimal) -> str:
    return str(mark("pay"))

def crashing_rule(euros):
    mark("rule", type(euros).__name__)
    segfaults()
"""


def plan(worker, count=1):
    return [subtask(f"s{n}", worker) for n in range(count)]


@contextlib.contextmanager
def restarted(cluster, *words):
    """Keeps one process running, as systemd would. Yields all that it has started."""
    started, over = [cluster.ready(cluster.spawn(*words))], threading.Event()

    def keep():
        while not over.wait(0.1):
            if not started[-1].alive:
                started.append(cluster.spawn(*words))

    keeper = threading.Thread(target=keep)
    keeper.start()
    try:
        yield started
    finally:
        over.set()
        keeper.join()


def unharmed(job):
    return {(each.state, each.attempts, each.crashes) for each in job.subtasks} == {("done", 1, 0)}
