"""The `chordal` command. Each command imports what it needs only when it runs."""

import gc
import importlib
import os
import sys
from typing import NoReturn

import typer

from chordal.cli import output
from chordal_cluster import machine_health
from chordal_schemas.errors import ChordalError

SETTINGS = ("--redis", "--team", "--model", "--base-url")
SUBJECTS = (
    "jobs tables files requests search memory accounts erase evals cluster backups server "
    "monitoring"
)
"""The modules of `commands`, in the order of `--help`."""

app = typer.Typer(
    name="chordal",
    help="Give a goal to a team of AI agents, on a cluster that loses no finished work.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "terminal_width": 96},
)
for subject in SUBJECTS.split():
    app.add_typer(importlib.import_module(f"chordal.cli.commands.{subject}").commands)


def _command_first(words: list[str]) -> list[str]:
    """Every command takes the settings' flags, which may also stand before it."""
    skip = 0
    while skip < len(words) and words[skip].partition("=")[0] in (*SETTINGS, "--json"):
        skip += 2 if words[skip] in SETTINGS else 1
    end = skip + 1 + (words[skip : skip + 1] in (["memory"], ["cache"], ["token"]))
    return [*words[skip:end], *words[:skip], *words[end:]] or ["--help"]


def _run(words: list[str]) -> int:
    as_json = "--json" in words
    if words == ["--version"]:
        from importlib.metadata import version

        output.say(f"chordal {version('chordal')}")
        return 0
    output.show_log("chordal.team")  # It says when a team.py is run.
    try:
        return int(app(_command_first(words), prog_name="chordal", standalone_mode=False) or 0)
    except ChordalError as error:
        from chordal.remedies import with_remedy

        # A client has added the remedy already.
        bare = str(error) == error.message
        output.fail(with_remedy(str(error), error.remedy if bare else None), as_json, error.code)
        return error.exit_status
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "chordal")
        output.fail(f"{error.format_message()} See: {command} --help", as_json)
        return 2
    except OSError as error:
        if not (fault := machine_health.fault_in(error)):
            raise
        output.fail(f"This machine cannot go on: {fault}.", as_json)
        return 5
    except (KeyboardInterrupt, typer.Abort):
        output.fail("Interrupted.", as_json)
        return 130


def main() -> NoReturn:
    # Most of a short command's time goes on imports, which make many objects and little garbage.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # Whoever was reading has enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    gc.freeze()
    sys.exit(status)
