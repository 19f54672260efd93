"""Follows the docs as a reader would, with a scripted model.

A block with a title is a file to write, an `sh` block is run, and a `text` block after one is how
its output ends.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.packs import reading
from harness.paths import CODE_BLOCK, ROOT

PAGES = ["quickstart", "how-to/python", "how-to/test-a-team", "explanation/one-agent"]
PAGES += ["how-to/process-documents", "how-to/approve-a-payment", "how-to/fix-a-repository"]
PAGES += ["how-to/add-a-guardrail", "how-to/bring-your-own-agent", "reference/steps"]
PAGES += [f"reference/{name}" for name in ("team-file", "cli", "workspace", "memory")]
PAGES += ["reference/documents", "reference/skills"]


def supervise(asked):
    if "tickets.csv: 3 rows" in asked.prompt and not asked.step:
        return call("map", source="tickets.csv", fields=["product", "refund:bool"])
    worker = asked.system.split("Your workers:\n- ")[1].partition(":")[0]
    worker = "coder" if "test_cart.py" in asked.prompt else worker
    return finish() if "round has ended" in asked.last else delegate(subtask("a", worker))


def read_ticket(text):
    return {"product": re.search("kettle|toaster", text)[0], "refund": "clean" not in text}


def fix_cart(asked):
    if not asked.results:
        return [
            call("Read", file_path="cart.py"),
            call("Edit", file_path="cart.py", old_string="prices[1:]", new_string="prices"),
            call("Bash", command="python test_cart.py && git commit -qam 'Count every price'"),
        ]
    return "Done."


def saw_no_card(asked):
    assert asked.last == "Paid 80.0 to card ****."
    return "Refunded."


def saw_ada(asked):
    assert asked.last == "Paid 80.0 to Ada."
    return "Refunded."


WORKERS = {
    "how-to/process-documents": reading(read_ticket),
    "how-to/approve-a-payment": steps(call("refund", order="A1", euros=80), "Refunded."),
    "how-to/fix-a-repository": fix_cart,
    "how-to/bring-your-own-agent": steps(call("refund", order="A1", euros=80), saw_ada),
    "how-to/add-a-guardrail": steps(call("refund", order="A1", euros=80), saw_no_card),
}


@pytest.mark.timeout(600)  # The quickstart starts four clusters, each from nothing.
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(cluster, model, page):
    model.supervisor = supervise
    model.worker = WORKERS.get(page, model.worker)
    script = ["set -e"]
    for language, title, text in CODE_BLOCK.findall((ROOT / "docs" / f"{page}.md").read_text()):
        if title:
            script.append(f"printf %s {shlex.quote(text)} | install -Dm644 /dev/stdin {title}")
        elif language == "sh":
            script.append(f"{{\n{text}}} > {cluster.root}/said")
        elif language != "yaml":
            ending = f"tail -n {len(text.splitlines())} {cluster.root}/said"
            script.append(f"diff --strip-trailing-cr <(printf %s {shlex.quote(text)}) <({ending})")
    environment = cluster.environment | {
        "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    }
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": "Reader", f"GIT_{role}_EMAIL": "reader@example.com"}
    if page == "quickstart":
        del environment["CHORDAL_REDIS_URL"]
        script.insert(0, "trap 'chordal down' EXIT")
    else:
        # The pages' own commands only submit here, so that each does not start a cluster.
        start_when_needed(cluster, page, script)
    ran = subprocess.run(["bash", "-c", "\n".join(script)], cwd=cluster.folder, env=environment)
    assert ran.returncode == 0, model.errors


def start_when_needed(cluster, page, script):
    files = [line for line in script if line.startswith("printf")]
    subprocess.run(["bash", "-c", "\n".join(files)], cwd=cluster.folder, check=True)
    own = cluster.folder if (cluster.folder / "team.yaml").exists() else ""
    if page != "reference/team-file":
        cluster.use(ROOT / "examples/arithmetic" if page == "reference/cli" else own).start()


def test_the_architecture_pages_kind_of_worker_is_one_new_file(cluster, tmp_path):
    blocks = CODE_BLOCK.findall((ROOT / "docs/architecture.md").read_text())
    [source] = (text for _, title, text in blocks if title == "shout.py")
    package = shutil.copytree(ROOT / "worker_pool", tmp_path / "copy") / "chordal_worker_pool"
    (package / "kinds/shout.py").write_text(source)
    cluster.team('{name: t, supervisor: {merge: collect}, workers: {loud: {shout: "!"}}}')
    plan = cluster.write("plan.json", json.dumps([subtask("a", "loud", "hello")]))
    variables = cluster.environment | {"PYTHONPATH": str(package.parent), "CHORDAL_REDIS_URL": ""}

    def chordal(*words):
        command = [sys.executable, "-m", "chordal", *words]
        return subprocess.run(
            command, cwd=cluster.folder, env=variables, capture_output=True, text=True
        )

    ran = chordal("run", "Go.", "--plan", plan, "--json")
    assert json.loads(ran.stdout)["answer"] == ["HELLO!"], ran.stderr
    for mistyped, meant in [('{shuot: "!"}', "shout"), ('{shout: "!", tris: 2}', "tries")]:
        cluster.team(f"{{name: t, workers: {{loud: {mistyped}}}}}")
        assert f'Did you mean "{meant}"?' in chordal("team").stderr
