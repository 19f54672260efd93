"""The file tools, Bash and `check`: what they do, and what they cannot reach."""

import io
import socket
import subprocess
import sys

import pypdf
import pytest

from harness.model import call, steps, subtask
from harness.waiting import until

TEAM = """
name: tools
supervisor: {merge: collect}
workers:
  coder: {tools: [Read, Write, Edit, Glob, Grep, Bash]}
  careful: {tools: [{use: Write, approval: "tools.py:under_auth"}, Bash]}
  checked: {tools: [Write], check: [python, judge.py], tries: 2}
  reader: {}
sandbox: {env: {GIVEN: 1}}
"""
CODE = """
def under_auth(file_path):
    return file_path.startswith("auth/")

(HERE / ".env").write_text("KEY=of-the-team")
"""
JUDGE = """
import json, os, sys
given = json.load(sys.stdin)
open("leaving", "w").close()
assert not os.path.exists(os.environ["CHORDAL_TEAM_FOLDER"] + "/.env")
assert given["calls"][0]["arguments"]["file_path"] == "draft", given
sys.exit(0 if os.path.exists("final") else f"no final after {given['output']}")
"""
pytestmark = pytest.mark.usefixtures("sandbox")
FILES = {"judge.py": JUDGE}


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "project"
    (made / "src").mkdir(parents=True)
    (made / "src/a.py").write_text("import os\n\ndef main():\n    return 1\n")
    (made / "dos.txt").write_bytes(b"one\r\ntwo\r\ncaf\xe9\r\n")
    return made


def results(cluster, model, folder, *calls):
    model.worker = steps(list(calls), "Done.")
    job = cluster.run(plan=[subtask("a", "coder")], workspace=folder)
    assert job.state == "done", job.error
    return job, model.asked[-1].results


def test_calls_on_files_happen_in_the_order_given(running, model, folder):
    (folder / ".gitignore").write_text("*.log\n")
    (folder / "CLAUDE.md").write_text("Use tabs.")
    job, said = results(
        running,
        model,
        folder,
        call("Write", file_path="/workspace/new/b.py", content="def main(): pass\n"),
        call("Edit", file_path="dos.txt", old_string="one\ntwo", new_string="1\n2"),
        call("Read", file_path="src/a.py", offset=3, limit=1),
        call("Glob", pattern="**/*.{py,js}"),
        call("Grep", pattern="DEF m", output_mode="content", glob="*.py", **{"-i": True, "-A": 1}),
        call("Bash", command="cat new/b.py; touch noise.log; echo $GIVEN"),
        call("Write", file_path="wanted.log", content=""),
    )
    assert said[2] == "     3\tdef main():\n[Cut: it has 4 lines. Go on with offset 4.]"
    assert said[3] == "new/b.py\nsrc/a.py"
    assert said[4].split("\n") == [
        "new/b.py:1:def main(): pass",
        "src/a.py:3:def main():",
        "src/a.py-4-    return 1",
    ]
    assert said[5].split("\n") == [
        "def main(): pass",
        "1",
        "[Not kept beyond this subtask, being in .gitignore: noise.log]",
    ]
    assert "Use tabs." in model.asked[0].prompt
    assert job.subtasks[0].changed == ["dos.txt", "new/b.py", "wanted.log"]
    running.client.apply(job.id)
    assert (folder / "dos.txt").read_bytes() == b"1\r\n2\r\ncaf\xe9\r\n"


def test_wide_text_links_and_large_files_come_back_whole_or_are_refused(running, model, folder):
    (folder / "wide.txt").write_text("één\r\ntwee\r\n", encoding="utf-16")
    job, said = results(
        running,
        model,
        folder,
        call("Edit", file_path="wide.txt", old_string="één\ntwee", new_string="ëen\n2"),
        call("Bash", command='ln -s "$PWD/src/a.py" src/b.py; truncate -s 200M dump'),
        call("Bash", command="rm dump"),
    )
    assert "dump is larger than" in said[1]
    assert job.subtasks[0].attempts == 1
    running.client.apply(job.id)
    assert (folder / "wide.txt").read_bytes() == "ëen\r\n2\r\n".encode("utf-16")
    assert str((folder / "src/b.py").readlink()) == "a.py"


def test_a_tool_that_cannot_do_as_asked_says_why(running, model, folder):
    cases = [
        (call("Read", file_path="src/b.py"), 'Did you mean "src/a.py"'),
        (call("Read", file_path="src"), "not a file"),
        (call("Read", file_path="x" * 300), "too long"),
        (call("Edit", file_path="src/a.py", old_string="o", new_string="0"), "2 times"),
        (call("Edit", file_path="src/a.py", old_string="zz", new_string="0"), "not in src/a.py"),
        (call("Grep", pattern="("), "not a regular expression"),
        (call("Bash", command="echo oh; exit 4"), "status 4.\noh"),
        (call("Bash", command="sleep 60", timeout=200), "timed out"),
        (call("Bash", command="seq 100000"), "characters left out"),
        (call("WebFetch", url="x"), 'no tool "WebFetch"'),
    ]
    _, said = results(running, model, folder, *(each for each, _ in cases))
    assert [text for (_, wanted), text in zip(cases, said, strict=True) if wanted not in text] == []


def test_file_tools_stay_inside_the_workspace_and_plant_no_hook(running, model, folder, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("top secret")
    job, said = results(
        running,
        model,
        folder,
        call("Bash", command=f"ln -s {secret} link; ln -s {tmp_path} up; mkfifo pipe"),
        *(call("Read", file_path=path) for path in (str(secret), "../x", "link", "up/secret")),
        *(call("Write", file_path=path, content="x") for path in ("link", "up/new", "../new")),
        call("Grep", pattern="secret", path="up"),
        call("Write", file_path=".git/hooks/pre-commit", content="x"),
        call("Write", file_path="src/.GIT/config", content="x"),
        call("Read", file_path="pipe"),
        call("Grep", pattern="secret"),
    )
    assert all("outside the workspace" in text for text in said[1:9])
    assert all("The tool failed" in text for text in said[9:12])
    assert said[12] == "Nothing matches."
    assert (secret.read_text(), (tmp_path / "new").exists()) == ("top secret", False)
    assert job.subtasks[0].changed == []


def test_bash_has_no_network_keys_or_home_and_writes_only_the_workspace(
    running, model, folder, tmp_path
):
    (tmp_path / "secret").write_text("top secret")
    with socket.socket(socket.AF_UNIX) as listener:
        path = f"/tmp/chordal-test-{running.redis.port}.sock"
        listener.bind(path)
        listener.listen()
        _, said = results(
            running,
            model,
            folder,
            call("Bash", command="env; cat /proc/*/environ /proc/*/cmdline"),
            call("Bash", command=f"echo PING > /dev/tcp/127.0.0.1/{running.redis.port}"),
            call("Bash", command=f"ls {path}"),
            call("Bash", command=f"cat {tmp_path}/secret"),
            call("Bash", command=f"cat {running.folder}/.env"),
            call("Bash", command=f"touch {sys.prefix}/planted"),
            call("Bash", command="touch /usr/planted || touch /planted"),
            call("Bash", command=f"touch {folder}/planted"),
        )
        subprocess.run(["rm", path], check=True)
    assert [word for word in ("GIVEN", "redis://", "[hidden]") if word in said[0]] == ["GIVEN"]
    assert all("The tool failed" in text for text in said[1:7])
    assert not (folder / "planted").exists()


def test_an_approval_rule_sees_the_real_path(running, model, folder):
    model.worker = steps(
        call("Write", file_path="notes", content=""),
        call("Bash", command="mkdir auth; ln -s auth side"),
        call("Write", file_path="side/x", content=""),
        call("Write", file_path="/workspace/src/../auth/x", content=""),
    )
    job = running.run(plan=[subtask("a", "careful")], workspace=folder)
    assert "another name for auth/x" in model.asked[3].last
    assert [each.arguments["file_path"] for each in job.requests] == ["auth/x"]


def test_a_failed_check_is_the_next_attempts_feedback_and_its_files_are_still_there(running, model):
    def script(asked):
        name = "final" if "no final after Tried." in asked.prompt else "draft"
        return "Tried." if asked.step else call("Write", file_path=name, content="")

    model.worker = script
    [done] = running.run(plan=[subtask("a", "checked")]).subtasks
    assert (done.state, done.attempts, done.changed) == ("done", 2, ["draft", "final"])


def test_an_agent_cannot_put_its_own_file_in_the_place_of_the_teams_check(running, model):
    model.worker = steps(call("Write", file_path="judge.py", content=""), "Done.")
    assert "AssertionError" in running.run(plan=[subtask("a", "checked")]).subtasks[0].error


def test_a_model_is_never_asked_about_files_that_it_was_not_shown(running, model, folder):
    (folder / "CLAUDE.md").symlink_to("dos.txt")
    (folder / "letter.docx").write_bytes(b"PK\3\4\0\0")
    (folder / "wide.txt").write_text("breed", encoding="utf-16")
    (folder / "latest").symlink_to("wide.txt")
    given = {"a": "latest", "b": "letter.docx", "c": "scr/*.py"}
    plan = [subtask(name, "reader", files=files) for name, files in given.items()]
    job = running.run(plan=[*plan, subtask("d", "coder", files="src")], workspace=folder)
    read, unreadable, missing, coded = job.subtasks
    assert read.output.endswith("The file wide.txt:\nbreed")
    assert unreadable.error.startswith("letter.docx cannot be read")
    assert "scr/*.py" in missing.error
    assert "CLAUDE.md:\none\r\ntwo\r\ncafé" in coded.output


def test_a_subtasks_images_pdfs_and_text_go_to_its_model(running, model, folder):
    writer, pdf = pypdf.PdfWriter(), io.BytesIO()
    writer.add_blank_page(100, 100)
    writer.write(pdf)
    (folder / "invoice.pdf").write_bytes(pdf.getvalue())
    (folder / "scan.png").write_bytes(b"\x89PNG\r\n\x1a\n\0")
    (folder / "torn.pdf").write_bytes(b"%PDF-1.7 torn")
    plan = [subtask("a", "reader", files=["invoice.pdf", "*.png", "src"])]
    job = running.run(plan=[*plan, subtask("b", "reader", files="torn.pdf")], workspace=folder)

    [asked] = model.asked
    assert "data:application/pdf;base64,JVBER" in asked.text
    assert "data:image/png;base64,iVBOR" in asked.text
    assert ("def main()" in asked.prompt, "dos.txt" in asked.text) == (True, False)
    assert "torn.pdf cannot be read" in job.subtasks[1].error


def test_an_agent_resumed_on_another_machine_finds_the_files_that_it_wrote(
    cluster, model, tmp_path
):
    gates = [model.gate()]
    model.worker = steps(
        [call("Write", file_path="a", content="1\n"), call("Bash", command="echo 2 >> a")],
        lambda asked: (not gates or gates.pop().wait()) and call("Bash", command="cat a"),
        lambda asked: asked.last,
    )
    cluster.write("judge.py", JUDGE)
    _, worker = cluster.team(TEAM, CODE).start()
    job = cluster.submit(plan=[subtask("a", "coder")])
    until(lambda: not gates)
    worker.kill()
    (tmp_path / "elsewhere").mkdir()
    cluster.worker(TMPDIR=tmp_path / "elsewhere")
    assert cluster.wait(job).answer == ["1\n2"]
