"""The `eval` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chordal.cli import options, output
from chordal.cli.options import CommonFlags, Limits, argument, command, flag, switch
from chordal_schemas.errors import InputError

if TYPE_CHECKING:
    from chordal_schemas.evals import EvalResult

commands = typer.Typer()
MOST_SHOWN = 40
UNFINISHED = "The eval is unfinished. Run it again to go on, with a higher --limit if needed."


@command(commands)
def eval_(
    cases: Annotated[Path, argument("CASES", "A YAML file of cases.")],
    model: Annotated[
        list[str] | None, flag("NAME", "A variant with this model in every role.")
    ] = None,
    solo: Annotated[bool, switch("--solo", "Also run one agent with all the tools.")] = False,
    repeat: Annotated[int, flag("N", "Runs of each case.", min=1)] = 1,
    limit: Limits = None,
    min_pass: Annotated[float, flag("RATE", "Exit with status 1 below this.", min=0, max=1)] = 0,
    page: Annotated[Path | None, flag("FILE", "Write an HTML page.", "--output")] = None,
    judge: Annotated[
        str | None, flag("NAME", "The judge's model. Default: the supervisor's.")
    ] = None,
    parallel: Annotated[int, flag("N", "Jobs at once.", min=1)] = 8,
    fresh: Annotated[bool, switch("--fresh", "Do not go on with an unfinished eval.")] = False,
    live: Annotated[bool, switch("--live", "Really run tools that have side effects.")] = False,
    add: Annotated[str | None, flag("JOB", "Only append this job as a case.")] = None,
    team: options.TeamFlag = None,
    redis: options.RedisFlag = None,
    base_url: options.BaseUrlFlag = None,
    json: options.JsonFlag = False,
) -> int:
    """Score a team on cases, and compare models. No side effect runs without --live."""
    if page and (page.is_dir() or not page.parent.is_dir()):
        raise InputError(f"--output should name a file in a folder that exists, but is {page}.")
    common = CommonFlags(team, redis, None, base_url, json)
    with common.new_client(bool(model)) as client:
        if add:
            text = 'Added the case "{0.name}". Check what it expects, which is what that job did.'
            common.report(client.eval_add(cases, add), text.format)
            output.note(
                f"{cases} now holds that customer's data, with what the job's tools returned. "
                "`chordal erase` does not reach it. Credentials in the context were left out, as "
                "far as their names show: read the case before you share it."
            )
            return 0
        result = client.eval(
            cases,
            models=model or [],
            solo=solo,
            repeat=repeat,
            limits=options.limits(limit),
            judge=judge,
            parallel=parallel,
            fresh=fresh,
            live=live,
            on_progress=output.note,
        )
    common.report(result, _described)
    if page:
        from chordal.evals.page import render

        output.write(page, render(result, f"Eval of {cases.name}"))
    if not result.complete:
        runs = (run for variant in result.variants for run in variant.cases)
        why = dict.fromkeys(run.error for run in runs if run.status == "not_run" and run.error)
        output.note("\n".join([*why, UNFINISHED]))
    if any(each.rate is not None and each.rate < min_pass for each in result.variants):
        return 1
    return 0 if result.complete else 3


def _described(result: "EvalResult") -> str:
    from chordal.evals import scores
    from chordal_schemas.job import Usage
    from chordal_schemas.text import dollars

    shown = []
    for variant in result.variants:
        for run in variant.cases:
            said = [*run.failures, *filter(None, [run.error if run.status == "error" else None])]
            said += [f"judge (model-graded): {run.verdict}"] if run.passed and run.verdict else []
            if said:
                heading = f"{run.name} ({variant.name}): {run.status}, job {run.job}"
                shown.append((bool(run.passed), "\n  ".join([heading, *said])))
    parts = [text for _, text in sorted(shown, key=lambda each: each[0])[:MOST_SHOWN]]
    if len(shown) > MOST_SHOWN:
        parts.append(f"And {len(shown) - MOST_SHOWN:,} more. See them with --output or --json.")
    parts.append(output.table(scores.table(result.variants)))
    if (judges := sum((each.judge_usage for each in result.variants), Usage())).requests:
        cost = "" if judges.unpriced_requests else f", which cost {dollars(judges.charged['usd'])}"
        parts.append(f"The judge also used {judges.charged['tokens']:,} tokens{cost}.")
    return "\n\n".join([*parts, *("\n".join(scores.in_words(d)) for d in result.differences)])
