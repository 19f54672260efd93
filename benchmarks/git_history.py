"""What a long git history adds to the start of a subtask. Run it on two commits to compare them."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from chordal.testing import call
from harness.cluster import Cluster
from harness.model import Model, subtask

FILES, COMMITS, LINES, RUNS = 5000, 10_000, 100, 5
TEAM = "name: bench\nsupervisor: {merge: collect}\nworkers:\n  coder: {tools: [Bash]}\n"


def make_repository(folder):
    """Files of 4 KB in 100 folders. Each commit edits a line in three of them."""
    chance, stream = random.Random(1), []
    words = [chance.randbytes(3).hex() for _ in range(3000)]

    def line():
        return f"{' '.join(chance.choices(words, k=6))}\n"

    files = {f"part{n % 100}/file{n}.py": [line() for _ in range(LINES)] for n in range(FILES)}
    names = list(files)
    for number in range(COMMITS):
        stream.append(
            f"commit refs/heads/main\ncommitter A <a@example.com> {10**9 + number} +0000\n"
        )
        stream.append(f"data <<END\nEdit {number}\nEND\n")
        for name in chance.sample(names, 3) if number else names:
            files[name][chance.randrange(LINES)] = line()
            stream.append(f"M 100644 inline {name}\ndata <<END\n{''.join(files[name])}END\n")
    script = (
        "git init -q -b main; git fast-import --quiet; git reset -q --hard; git gc -q --aggressive"
    )
    subprocess.run(["bash", "-ec", script], cwd=folder, input="".join(stream).encode(), check=True)


def measure(cluster, model, folder, command):
    """Seconds to submit, then to the first model call, then to the command's result."""
    model.reset()
    model.worker = lambda asked: "Done." if asked.step else call("Bash", command=command)
    began = time.monotonic()
    job = cluster.submit(plan=[subtask("a", "coder")], workspace=folder)
    submitted = time.monotonic()
    assert cluster.wait(job).state == "done"
    first, second = model.asked
    assert "failed" not in second.last, second.last
    return submitted - began, first.at - submitted, second.at - first.at


def main():
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "project")).mkdir()
        make_repository(folder)
        model = Model()
        print("| first command | on | submit | to the first model call | that command |")
        for command in ("ls", "git status --short; git log -3"):
            times = {"a new cluster": [], "the same files again": []}
            for _ in range(RUNS):
                cluster = Cluster(Path(tempfile.mkdtemp(dir=scratch)), model)
                cluster.team(TEAM)
                cluster.start()
                cluster.run(plan=[subtask("warm", "coder")])
                for each in times.values():
                    each.append(measure(cluster, model, folder, command))
                cluster.close()
                model.reset()
                os.sync()
            for name, runs in times.items():
                medians = (f"{statistics.median(each):.2f} s" for each in zip(*runs, strict=True))
                print(f"| {command} | {name} | {' | '.join(medians)} |")
        model.close()


if __name__ == "__main__":
    main()
