"""Python's compiler and ruff, each run on a list of files. Neither runs the code that it reads."""

import json
import subprocess
import sys
import tempfile
import tokenize
from pathlib import Path
from typing import Any, NamedTuple

from rules import COMPILE, PYTHON

# Twice ruff's default, which flags many functions that read well.
MAX_COMPLEXITY = 20


class Hit(NamedTuple):
    file: str
    line: int
    code: str
    message: str
    source: str = ""


def compiler(root: Path, files: list[str]) -> list[Hit]:
    # In a process of its own, because compiling holds the GIL and writes warnings to stderr.
    script = Path(__file__).with_name("compile_files.py")
    errors = _run("The compiler", [sys.executable, "-I", str(script)], root, json.dumps(files))
    return [Hit(file, line, COMPILE, message) for file, line, message in errors]


def ruff(root: Path, files: list[str], codes: list[str]) -> list[Hit]:
    command = [
        *(find_ruff(), "check", "--isolated", "--no-cache", "--no-respect-gitignore"),
        *("--exit-zero", "--output-format=json", f"--select={','.join(codes)}"),
        f"--target-version=py{PYTHON.replace('.', '')}",
        f"--config=lint.mccabe.max-complexity={MAX_COMPLEXITY}",
    ]
    texts = [_decode(root / file) for file in files]
    # Python honours a file's `coding:` line, but ruff reads only UTF-8, so it is given copies.
    with tempfile.TemporaryDirectory(prefix="review-") as copies:
        for number, (file, text) in enumerate(zip(files, texts, strict=True)):
            copy = Path(copies, str(number), Path(file).name)
            copy.parent.mkdir()
            copy.write_text(text, encoding="utf-8")
        diagnostics = _run("ruff", command, Path(copies))

    hits = []
    for diagnostic in diagnostics:
        # ruff reports syntax errors unasked. The compiler has the last word on those.
        if diagnostic["code"] in codes:
            number = int(Path(diagnostic["filename"]).parent.name)
            line = diagnostic["location"]["row"]
            source = texts[number].split("\n")[line - 1]
            hits.append(Hit(files[number], line, diagnostic["code"], diagnostic["message"], source))
    return hits


def find_ruff() -> str:
    try:
        from ruff import find_ruff_bin

        return str(find_ruff_bin())
    except (ImportError, FileNotFoundError):
        raise RuntimeError(
            f"The review needs ruff. Install it with: {sys.executable} -m pip install ruff"
        ) from None


def _decode(path: Path) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (SyntaxError, UnicodeError, LookupError):
        # Python cannot read it either, which the compiler reports.
        return ""


def _run(name: str, command: list[str], folder: Path, stdin: str = "") -> Any:
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, encoding="utf-8")
    if done.returncode != 0:
        raise RuntimeError(f"{name} exited with status {done.returncode}: {done.stderr[-500:]}")
    return json.loads(done.stdout)
