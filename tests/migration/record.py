"""Stores jobs with this version, and writes what Redis then holds as this format's fixture."""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chordal_cluster.store.redis.scripts import FORMAT
from harness.cluster import Cluster
from harness.model import Model
from harness.waiting import until
from migration import stored_jobs


def record(cluster, model):
    gate = model.gate()
    stored_jobs.script(model, gate.wait)
    cluster.write("files/notes.txt", "one\n")
    cluster.team(stored_jobs.TEAM, stored_jobs.CODE).start()
    given = {"workspace": cluster.folder / "files", "scope": "shop", "context": {"customer": "c"}}
    cluster.client.index(cluster.folder / "files")
    done = cluster.run("Finish the notes", **given).id
    until(lambda: cluster.client.memory_show(done).lesson)
    waiting, paused = cluster.run("Wait", **given).id, cluster.submit("Hold", **given)
    until(lambda: any("Hold" in each.prompt and each.step == 1 for each in model.by_workers))
    cluster.client.pause(paused)
    gate.set()
    cluster.wait(paused)
    for process in cluster.processes:
        process.signal(15)
        process.wait()
    jobs = {"done": done, "waiting": waiting, "paused": paused}
    shown = {name: cluster.cli("status", job, "--json").json for name, job in jobs.items()}
    return {"jobs": shown, "keys": stored_jobs.dump(cluster.redis.client)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        model = Model()
        cluster = Cluster(Path(scratch), model)
        try:
            text = json.dumps(record(cluster, model), indent=1)
        finally:
            cluster.close()
    # Ids of processes name their host, and a job names the folder that it came from.
    text = stored_jobs.HOST.sub("@host", text).replace(scratch, "/scratch")
    Path(__file__).with_name(f"format-{FORMAT}.json").write_text(text + "\n")
