"""One whole eval: checks what it is given, runs every variant, and adds up the results."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chordal.evals import cases_file, scores, solo
from chordal.evals.cases_file import LoadedCase
from chordal.evals.runner import PlannedRun, Runner
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs.limits import changed_limits, check_models
from chordal.service.new_jobs.submit import EVAL_DAYS
from chordal_cluster import fingerprint
from chordal_cluster.models import catalog, prices
from chordal_cluster.store.evals import Progress
from chordal_cluster.team import code_version
from chordal_schemas.errors import InputError
from chordal_schemas.evals import EvalResult, Run
from chordal_schemas.submission import EvalRun
from chordal_schemas.team.spec import SUPERVISOR
from chordal_schemas.text import counted, listed

MOST_RUNS = 100_000


@dataclass(frozen=True)
class Options:
    models: Sequence[str]
    solo: bool
    repeat: int
    limits: Mapping[str, Any] | None
    judge: str | None
    parallel: int
    fresh: bool
    live: bool


async def evaluate(
    cluster: ClusterHandle, path: Path, options: Options, say: Callable[[str], object]
) -> EvalResult:
    team, variants = cluster.team, _variants(cluster, options)
    cases = await asyncio.to_thread(
        cases_file.load, path, team, cluster.is_local, await cluster.has_store()
    )
    total = len(cases) * len(variants) * options.repeat
    if min(options.repeat, options.parallel) < 1 or total > MOST_RUNS:
        raise InputError(
            f"`repeat` and `parallel` start at 1, and an eval has at most {MOST_RUNS:,} runs."
        )
    judge = options.judge and catalog.anchored(options.judge, Path())
    settings = cluster.settings
    if settings.base_url and not (judge or settings.model or team.spec.supervisor.model):
        judge = next(iter(variants.values())).model  # And not a provider that nobody named.
    limits = await asyncio.to_thread(_checked_limits, cluster, options, variants, cases, judge)
    notes = _notes(cluster, options, cases)
    for note in notes:
        say(note)

    version = [(t.spec.model_dump(), code_version.of_code(t)) for t in team.tree().values()]
    models = [cluster.settings.model, {name: how.model for name, how in variants.items()}]
    name = fingerprint.digest(str(path.resolve()), version, models, options.live)
    jobs = await cluster.jobs()
    progress = Progress(jobs.connection, team.name, name, EVAL_DAYS)
    await progress.open(options.fresh)
    planned = [
        PlannedRun(case, variant, how, number)
        for number in range(options.repeat)
        for case in cases
        for variant, how in variants.items()
    ]
    if before := sum(f"run:{each.key}" in progress.fields for each in planned):
        say(f"Going on with an unfinished eval: {before:,} of {counted(total, 'run')} are kept.")
    seen: list[Run] = []

    def on_run(variant: str, run: Run) -> None:
        seen.append(run)
        say(f"[{len(seen):,}/{total:,}] {run.name} ({variant}): {run.status.replace('_', ' ')}")

    runner = Runner(cluster, jobs, progress, limits, judge)
    runs = await runner.run_all(planned, options.parallel, on_run)
    summed = [scores.variant(each, runs[n :: len(variants)]) for n, each in enumerate(variants)]
    result = EvalResult(variants=summed, differences=scores.differences(summed), notes=notes)
    if result.complete:
        await progress.forget()
    return result


def _variants(cluster: ClusterHandle, options: Options) -> dict[str, EvalRun]:
    variants = {}
    for name in dict.fromkeys(options.models) or [""]:
        model = cluster.settings.served(catalog.anchored(name, Path())) or None
        variants[name or "team"] = EvalRun(model=model, live=options.live)
        if options.solo:
            label = f"solo {name}" if len(set(options.models)) > 1 else "solo"
            variants[label] = EvalRun(model=model, solo=True, live=options.live)
    return variants


def _checked_limits(
    cluster: ClusterHandle,
    options: Options,
    variants: dict[str, EvalRun],
    cases: list[LoadedCase],
    judge: str | None,
) -> dict[str, Any]:
    team, default = cluster.team, cluster.settings.model
    limits = changed_limits(team.spec.limits, options.limits)
    planned = all(each.request.plan is not None for each in cases)
    for how in variants.values():
        check_models(team, default, limits, planned, how.model)
    others = [team.model(SUPERVISOR, default, how.model) for how in variants.values() if how.solo]
    if any(each.spec.expect.judge for each in cases):
        others.append(team.model(SUPERVISOR, default, judge))
    for resolved in others if limits.usd is not None else ():
        prices.require(resolved)
    return dict(limits.given)


def _notes(cluster: ClusterHandle, options: Options, cases: list[LoadedCase]) -> list[str]:
    notes = []
    approving = [each.spec.name for each in cases if each.spec.approvals == "approve"]
    if approving and options.live:
        notes.append(
            f"The team's tools really run, and this eval approves their requests by itself in: "
            f"{listed(approving)}. Point the tools at a test system."
        )
    if options.solo:
        left_out = solo.of(cluster.team).left_out
        left_out += ["the cases' plans"] if any(each.request.plan for each in cases) else []
        notes += [f"The solo agent lacks {listed(left_out, 50)}."] if left_out else []
    return notes
