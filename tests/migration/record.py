"""Stores jobs with this version, and writes what Redis then holds as this format's fixture."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chordal_cluster.store.redis.scripts import FORMAT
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
    stored_jobs.write_fixture(record, f"format-{FORMAT}.json")
