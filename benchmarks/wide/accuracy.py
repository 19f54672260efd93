"""How many of 100 items SmolLM3-3B gets right: as a team, alone, and by the size of a pack.

Each result is printed as a line of JSON once it is known. Labels never enter a workspace.
"""

import argparse
import csv
import json
import os
import random
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "real_model"))

import smollm

import chordal
from chordal_cluster.extraction.tables import dates
from chordal_cluster.team import team_file

ITEMS, INTENTS = 100, 10


@dataclass
class Task:
    file: str
    rows: list[dict]
    goal: str
    instruction: str
    fields: list[str]
    is_right: object
    """Takes an item's id, and the values that were given for it."""


def banking(data, seed):
    every, chance = list(csv.DictReader((data / "banking77/test.csv").open())), random.Random(seed)
    intents = sorted(chance.sample(sorted({each["category"] for each in every}), INTENTS))
    chosen = chance.sample([each for each in every if each["category"] in intents], ITEMS)
    labels = {str(n): each["category"] for n, each in enumerate(chosen, 1)}

    def is_right(name, values):
        return [each for each in values if each in intents] == [labels[name]]

    return Task(
        "questions.csv",
        [{"id": str(n), "text": each["text"]} for n, each in enumerate(chosen, 1)],
        f"For each customer's question in questions.csv, give its intent: one of "
        f"{', '.join(intents)}. I want a table with each id and its intent.",
        "What is the intent of this bank customer's question?",
        [f"intent:{','.join(intents)}"],
        is_right,
    )


def receipts(data, seed):
    def day(text):
        found = dates.readings(re.sub(r"[T ]\d\d?:.*", "", str(text).strip("() ")))
        return found.get("day") or next(iter(found.values()), None)

    def amount(text):
        found = re.fullmatch(r"(?:RM|\$)? ?(\d+(?:\.\d+)?)", str(text).replace(",", ""))
        return found and float(found[1])

    every = map(json.loads, (data / "receipts/receipts.jsonl").read_text().splitlines())
    usable = [each for each in every if day(each["date"]) and amount(each["total"])]
    chosen = {str(n): each for n, each in enumerate(random.Random(seed).sample(usable, ITEMS), 1)}

    def is_right(name, values):
        date, total = day(chosen[name]["date"]), amount(chosen[name]["total"])
        return date in map(day, values) and total in map(amount, values)

    return Task(
        "receipts.csv",
        [{"id": name, "text": each["text"]} for name, each in chosen.items()],
        "For each receipt in receipts.csv, give its date and the total that was paid. Their dates "
        "have the day first. I want a table with each id, date and total.",
        "Give this receipt's date, which has the day first, and the total that was paid.",
        ["date:dmy", "total:number"],
        is_right,
    )


def write_team(folder, window):
    """The built-in team, less the tools that need the internet. And one agent that only reads."""
    team = yaml.safe_load(team_file.BUILT_IN.read_text())
    model = {"name": f"local:{smollm.gguf_file()}", "context_window": window}
    model["max_output_tokens"] = 2500
    team |= {"name": "wide", "models": {"small": model}, "limits": {"steps": 12, "rounds": 3}}
    team["supervisor"]["model"] = "small"
    for worker in team["workers"].values():
        worker["model"] = "small"
        worker["tools"] = [each for each in worker.get("tools", []) if not each.startswith("Web")]
    (folder / "team.yaml").write_text(yaml.safe_dump(team, sort_keys=False))
    agent = {"model": "small", "tools": ["Read"], "instructions": "Read the file, then answer."}
    team |= {"name": "read", "supervisor": {"merge": "collect"}, "workers": {"agent": agent}}
    (folder / "read.yaml").write_text(yaml.safe_dump(team, sort_keys=False))


def given_by(client, job):
    """For each id, its values: from the job's table, or else from any line that starts with it."""
    if job.groups:
        rows = client.table(job.id, job.groups[-1].id)
        own = {"id", "item_id", "text", "item_text", "state", "error"}
        return {
            str(row.get("item_id", row.get("id"))): [v for k, v in row.items() if k not in own]
            for row in rows
        }
    found = {}
    patch = client.diff(job.id).patch if job.has_changes else ""
    answer = job.answer[0] if isinstance(job.answer, list) else job.answer
    for line in f"{answer}\n{patch}".replace("}", "}\n").splitlines():
        if start := re.match(r"\W*(?:id\W+)?(\d+)\b(.*)", line, re.IGNORECASE):
            found[start[1]] = [
                each.strip("\"' .}") for each in re.split(r"[,|\t]|: | - ", start[2])
            ]
    return found


def report(name, how, task, client, job):
    given = given_by(client, job)
    right = sum(task.is_right(row["id"], given.get(row["id"], [])) for row in task.rows)
    usage = job.usage
    line = {"task": name, "how": how, "right": right, "job": job.id, "state": job.state}
    line |= {"calls": usage.requests, "read": usage.input_tokens, "written": usage.output_tokens}
    line["seconds"] = job.finished_at and round((job.finished_at - job.created_at).total_seconds())
    print(json.dumps(line), flush=True)


def measure(name, task, folder, ways):
    (workspace := folder / name).mkdir()
    with (workspace / task.file).open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text"])
        writer.writeheader()
        writer.writerows(task.rows)
    for way in ways:
        with chordal.Client(folder / ("read.yaml" if way == "read" else "team.yaml")) as client:
            for how, job in jobs_of(client, task, workspace, way):
                report(name, how, task, client, job)


def jobs_of(client, task, workspace, way):
    if way == "read":
        plan = [{"worker": "agent", "instruction": "$goal"}]
        return [("only Read", client.run(task.goal, workspace=workspace, plan=plan))]
    if way != "eval":
        asked = workspace / task.file, task.instruction, task.fields
        return [(f"pack {way}", client.map(*asked, columns=["text"], pack=int(way)))]
    case = {"name": workspace.name, "goal": task.goal, "workspace": workspace.name}
    (cases := workspace.with_suffix(".json")).write_text(json.dumps({"cases": [case]}))
    variants = client.eval(cases, solo=True, parallel=1).variants
    return [(each.name, client.status(each.cases[0].job)) for each in variants]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds banking77 and receipts")
    parser.add_argument("--tasks", nargs="+", default=["banking", "receipts"])
    parser.add_argument("--ways", nargs="+", default=["eval", "read", "1", "5", "20", "40"])
    parser.add_argument("--seed", type=int, default=1, help="chooses the rows and the intents")
    parser.add_argument("--window", type=int, default=16_384)
    options = parser.parse_args()
    os.environ |= {
        "LLAMA_ARG_TOP_K": "1",
        "LLAMA_ARG_CTX_SIZE": str(options.window),
        "LLAMA_ARG_CHAT_TEMPLATE_FILE": str(Path(smollm.__file__).with_name("chat_template.jinja")),
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_team(Path(scratch), options.window)
        for name in options.tasks:
            task = {"banking": banking, "receipts": receipts}[name](options.data, options.seed)
            measure(name, task, Path(scratch), options.ways)


if __name__ == "__main__":
    main()
