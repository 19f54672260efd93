"""How long a piece of text takes from a scripted model's server to a client, through a worker."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from harness.cluster import Cluster
from harness.model import Model
from harness.providers.streams import Stream


def stamps():
    time.sleep(1)
    for _ in range(200):
        time.sleep(0.02)
        yield f"{time.time()} "


def main():
    model, delays = Model(), []
    model.worker = lambda asked: Stream(stamps())
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder), model).team(
            "supervisor: {merge: collect}\nworkers: {w: {}}"
        )
        try:
            cluster.start()
            for event in cluster.client.stream(cluster.submit(plan=[{}], thread="t"), text=True):
                if event.kind == "text" and event.subtask:
                    delays += [1000 * (time.time() - float(sent)) for sent in event.text.split()]
        finally:
            cluster.close()
    median, worst = statistics.median(delays), max(delays)
    print(f"{len(delays)} pieces: median {median:.1f} ms, worst {worst:.1f} ms")


if __name__ == "__main__":
    main()
