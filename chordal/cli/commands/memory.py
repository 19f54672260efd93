"""Commands for what a team has learnt."""

import json
from pathlib import Path
from typing import Annotated

import typer

from chordal.cli import output
from chordal.cli.options import CommonFlags, JobId, Scope, argument, command, flag, switch
from chordal_schemas.text import clip, counted

commands = typer.Typer()
episodes = typer.Typer(help="List, show or forget what the team remembers of its jobs.")
commands.add_typer(episodes, name="memory")


@command(episodes)
def list_(common: CommonFlags, scope: Scope = None) -> None:
    """List the episodes of one scope, newest first."""
    found = common.client.memory_list(scope=scope, last=None)
    rows = [[e.id, e.outcome, clip(e.goal, 50), clip(e.lesson or "", 70)] for e in found]
    text = output.table([["JOB", "OUTCOME", "GOAL", "LESSON"], *rows])
    common.report(found, text if found else "Nothing is remembered.")


@command(episodes)
def show(common: CommonFlags, job: JobId) -> None:
    """Show one job's episode."""
    from chordal.views import summary

    episode = common.client.memory_show(job)
    rows = [[f"  {s['id']}", s["worker"], s["state"], s["instruction"]] for s in episode.plan]
    lines = [f"Goal: {episode.goal}", f"Outcome: {episode.outcome}. {episode.error or ''}"]
    lines += [f"Plan, of {counted(episode.subtasks, 'subtask')}:", output.table(rows)]
    lines += [f"Cost: {summary.cost(episode.usage) or 'none'}"]
    lines += [f"Lesson: {episode.lesson or 'none'}"]
    common.report(episode, "\n".join(filter(None, lines)))


@command(episodes)
def forget(
    common: CommonFlags,
    job: Annotated[str | None, argument("[JOB]")] = None,
    everything: Annotated[bool, switch("--all", "Every episode of one scope.")] = False,
    scope: Scope = None,
) -> None:
    """Forget a job's episode. The job itself stays."""
    gone = common.client.memory_forget(job, everything=everything, scope=scope)
    common.report(gone, f"Forgot {counted(len(gone), 'episode')}.")


@command(commands)
def plan(
    common: CommonFlags,
    job: JobId,
    file: Annotated[Path | None, flag("FILE", "Default: stdout.", "--output")] = None,
) -> None:
    """Save a job's plan, for --plan or as a template."""
    found = common.client.plan(job)
    if file is None:
        output.show_json(found)
        return
    output.write(file, json.dumps(found, ensure_ascii=False, indent=2) + "\n")
    common.report(found, f"Run it again with: chordal run --plan {file}")
