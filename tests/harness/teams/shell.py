"""A worker that runs its input as a shell command, and a small project for it to edit."""

from harness.model import subtask

CODE = """
import subprocess

def shell(assignment):
    mark("shell")
    command = ["sh", "-c", assignment.input]
    return subprocess.check_output(command, cwd=assignment.workspace, text=True)

def plan(job):
    return [{"input": job.input}]
"""
TEXT = "".join(f"line {n}\n" for n in range(1, 21))


def project(tmp_path):
    made = tmp_path / "my prøject"
    (made / "src").mkdir(parents=True)
    (made / "src/app.txt").write_text(TEXT)
    (made / "other.txt").write_text("other\n")
    (made / "logo.bin").write_bytes(b"\0\1\2")
    return made


def sh(id, command, **more):
    return subtask(id, "shell", input=command, **more)


def edit(id, line, **more):
    return sh(id, f"sed -i.bak 's/^line {line}$/by {id}/' src/app.txt; rm src/*.bak", **more)


def contents(folder):
    files = (each for each in folder.rglob("*") if not each.is_dir())
    return {str(each.relative_to(folder)): each.read_bytes() for each in files}
