"""The tokens, calls, time and memory of a wide job on the built-in team, with a scripted model.

The script plans as a model would, with one call of `map`, and answers each row with its label.
"""

import argparse
import contextlib
import csv
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

import psutil
import redis
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from harness.cluster import Cluster
from harness.model import Model, call, finish, steps
from harness.packs import reading


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *([each["text"]] for each in rows)])


def run(cluster, rows, intents):
    workspace = Path(tempfile.mkdtemp(dir=cluster.root))
    write_rows(workspace / "questions.csv", rows)
    cluster.model.asked.clear()
    goal = f"Give each question its intent, one of: {', '.join(intents)}. Which is commonest?"
    began = time.monotonic()
    job = cluster.client.wait(cluster.submit(goal, workspace=workspace))
    if job.state != "done" or job.groups[0].done != len(rows):
        sys.exit(f"The job is {job.state}: {job.error} {job.groups}")
    return job, time.monotonic() - began


def report_tokens(asked, rows, intents):
    vocabulary = hf_hub_download("HuggingFaceTB/SmolLM3-3B", "tokenizer.json")
    tokenizer = Tokenizer.from_file(vocabulary).compile()

    def count(text):
        return len(tokenizer.encode(text).ids)

    def prompt_of(each):
        messages = [m.get("content") or json.dumps(m["tool_calls"]) for m in each.body["messages"]]
        return "\n".join([*messages, json.dumps(each.body.get("tools", ""))])

    lists = [", ".join(intents), json.dumps(intents), json.dumps(intents, separators=(",", ":"))]
    lists.append(json.dumps(lists[1]).strip('"'))
    prompts = [*map(prompt_of, asked)]
    read, own = sum(map(count, prompts)), sum(count(each["text"]) for each in rows)
    labels = sum(prompt.count(each) * count(each) for prompt in prompts for each in lists)
    print(
        f"{len(rows):,} rows of {own:,} tokens: {len(asked)} calls read {read:,} tokens, of which "
        f"{labels:,} are the list of labels. Without it: {(read - labels) / own:.2f} x the text."
    )


def peak_mb(cluster, *words):
    command, began = [sys.executable, "-m", "chordal", *words], time.monotonic()
    process = subprocess.Popen(command, env=cluster.environment, stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{words[0]} failed.")
    return f"{time.monotonic() - began:.1f} s and {peak / 1e6:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds banking77")
    parser.add_argument("--rows", type=int, nargs="*", default=[10_000, 50_000])
    options = parser.parse_args()
    every = list(csv.DictReader((options.data / "banking77/test.csv").open(newline="")))
    intents = sorted({each["category"] for each in every})
    labels = {each["text"].strip(): each["category"] for each in every}

    model = Model()
    field = {"name": "intent", "type": "choice", "choices": intents}
    plan = call("map", source="questions.csv", instruction="Give its intent.", fields=[field])
    model.supervisor = steps(plan, finish())
    model.worker = reading(lambda item: {"intent": labels[json.loads(item)["text"].strip()]})
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder), model).use("")
        try:
            cluster.start()
            log = redis.Redis.from_url(cluster.url)
            log.config_set("slowlog-log-slower-than", 100_000)
            run(cluster, every, intents)
            report_tokens(model.asked, every, intents)
            for count in options.rows:
                job, seconds = run(
                    cluster, [*itertools.islice(itertools.cycle(every), count)], intents
                )
                print(f"{count:,} rows: {seconds:.1f} s, {count / seconds:,.0f} a second")
                slowest = max(each["duration"] for each in log.slowlog_get(128)) / 1e6
                print(f"  Redis's longest script: {slowest:.1f} s")
                for kind in ("csv", "xlsx"):
                    words = "table", job.id, "--output", f"{folder}/table.{kind}"
                    print(f"  its table as {kind}: {peak_mb(cluster, *words)}")
                print(f"  its status: {peak_mb(cluster, 'status', job.id)}", flush=True)
        finally:
            cluster.close()


if __name__ == "__main__":
    main()
