"""The development team, with a scripted model whose edits are real and really tested."""

import shutil
import subprocess
import sys

from harness.model import call, delegate, finish, steps, subtask
from harness.paths import ROOT
from harness.waiting import until

EXAMPLE = ROOT / "examples" / "dev_team"
SIGN = """    return jwt.encode({"sub": name, "exp": int(time.time()) + 3600}, KEY, "HS256")


def user_of(token: str) -> str | None:
    try:
        return jwt.decode(token, KEY, ["HS256"])["sub"]
    except jwt.InvalidTokenError:
        return None
"""


def edit(file, old, new):
    return call("Edit", file_path=file, old_string=old, new_string=new)


def edits():
    sessions = (EXAMPLE / "app/auth.py").read_text().partition("        return None\n")[2]
    cookie = '{"HTTP_COOKIE": log_in()[2]["Set-Cookie"].split(";")[0]}'
    bearer = "{ headers: { Authorization: `Bearer ${(await login.json()).token}` } }"
    return {
        "backend": [
            edit("auth.py", "import secrets\n", "import secrets\nimport time\n\nimport jwt\n"),
            edit("auth.py", "SESSIONS: dict[str, str] = {}", "KEY = secrets.token_hex(32)"),
            edit("auth.py", sessions, SIGN),
        ],
        "api": [
            edit(
                "api.py",
                '{}, [("Set-Cookie", f"session={proof}; HttpOnly")]',
                '{"token": proof}, []',
            )
        ],
        "mend": [
            edit("api.py", "HTTP_COOKIE", "HTTP_AUTHORIZATION"),
            edit("api.py", '"session="', '"Bearer "'),
        ],
        "frontend": [edit("static/index.html", '{ credentials: "same-origin" }', bearer)],
        "tests": [
            edit("test_app.py", cookie, '{"HTTP_AUTHORIZATION": "Bearer " + log_in()[1]["token"]}')
        ],
        "review": [call("Bash", command="python -m unittest")],
    }


def test_the_app_moves_to_jwt_on_two_machines_though_one_is_killed(
    sandbox, cluster, model, tmp_path
):
    shutil.copytree(EXAMPLE, cluster.folder, dirs_exist_ok=True)
    app, calls, gate = cluster.folder / "app", edits(), model.gate()
    parts = ["backend", "api", "frontend", "tests"]
    model.supervisor = steps(
        delegate(
            *(subtask(name, name, name, criteria=["Keeps to the interface."]) for name in parts),
            subtask("review", "review", "review", after=parts),
        ),
        finish("Moved, I hope."),
        delegate(subtask("mend", "api", "mend")),
        finish("Moved to JWT."),
    )

    def work(asked):
        if asked.step == 0:
            return calls[asked.prompt.split()[0]]
        gate.wait()
        return asked.last

    model.worker = work
    cluster.supervisor()
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    first = cluster.worker("--concurrency", "2", TMPDIR=tmp_path / "one")
    cluster.worker("--concurrency", "2", TMPDIR=tmp_path / "two")
    job = cluster.submit((EXAMPLE / "goal.md").read_text(), workspace=app)
    until(lambda: sum(asked.step for asked in model.by_workers) == 4)
    first.kill()
    gate.set()

    done = cluster.wait(job)
    assert (done.answer, sum(each.crashes for each in done.subtasks)) == ("Moved to JWT.", 2)
    assert "FAILED (failures=1)" in model.by_supervisor[2].last
    assert "jwt" not in (app / "auth.py").read_text()

    changed = [each.path for each in cluster.client.apply(job).files]
    assert changed == ["api.py", "auth.py", "static/index.html", "test_app.py"]
    assert subprocess.run([sys.executable, "-m", "unittest"], cwd=app).returncode == 0
    assert "jwt.encode" in (app / "auth.py").read_text()
