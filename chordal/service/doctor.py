"""Checks Redis, the team, its keys, and which queues have no process."""

from collections.abc import Iterator
from typing import Any, Literal

import redis

from chordal.local import local_processes
from chordal.service import queues
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster import secrets
from chordal_cluster.sandbox import bubblewrap
from chordal_cluster.store.jobs import FULLEST
from chordal_cluster.store.processes import ProcessInfo
from chordal_cluster.store.redis.connection import eviction_warning
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import InputError, RedisUnavailableError, SetupError
from chordal_schemas.job import Diagnosis, Finding
from chordal_schemas.text import counted, listed

Said = Iterator[tuple[Literal["ok", "warning", "error"], str]]


async def examine(cluster: ClusterHandle) -> Diagnosis:
    findings: list[Finding] = []

    def note(check: str, said: Said) -> None:
        findings.extend(Finding(check=check, level=level, text=text) for level, text in said)

    infos = None
    try:
        processes = await cluster.processes()
        infos = (
            await local_processes.forget_dead(processes)
            if cluster.is_local
            else (await processes.read())[0]
        )
        note("redis", _redis(cluster, *await _facts((await cluster.jobs()).connection.redis)))
    except RedisUnavailableError as error:
        note("redis", iter([("error", str(error))]))
    try:
        team = cluster.team
        name = f'"{team.name}" ({cluster.settings.team or "built in"})'
        note("team", iter([("ok", f"{name} has {counted(len(team.spec.workers), 'worker')}.")]))
        note("team", (("warning", each) for each in team.warnings()))
        note("sandbox", _sandbox(team))
        note("keys", _keys(team, cluster.settings.model))
        if infos is not None:
            note("queues", _queues(team, infos, cluster.is_local))
            sick = dict.fromkeys(
                said for each in await queues.of_queues(cluster) for said in each.sick
            )
            note("processes", (("warning", each) for each in sick))
    except InputError as error:
        note("team", iter([("error", str(error))]))
    return Diagnosis(ok=all(each.level != "error" for each in findings), findings=findings)


async def _facts(client: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """INFO and CONFIG. Hosted services often forbid either."""
    info: dict[str, Any] = {}
    config: dict[str, str] = {}
    try:
        info = await client.info()
        for name in ("appendfsync", "save"):
            config |= await client.config_get(name)
    except redis.RedisError:
        pass
    return info, config


def _redis(cluster: ClusterHandle, info: dict[str, Any], config: dict[str, str]) -> Said:
    where = secrets.without_password(cluster.settings.redis or "") or "the local cluster"
    yield "ok", f"Redis {info.get('redis_version', '')} answers at {where}."
    if not info:
        yield "warning", "It does not allow INFO, so its eviction and persistence are unknown."
        return
    if warning := eviction_warning(info):
        yield "warning", warning
    if not info.get("aof_enabled"):
        loses = "all since its last snapshot" if config.get("save") else "every job"
        text = f"It has no append-only persistence, so a crash loses {loses}."
        yield "warning", f"{text} Set appendonly yes and appendfsync always."
    elif (fsync := config.get("appendfsync", "always")) != "always":
        text = f"With appendfsync {fsync}, a crash can lose the last steps and so repeat them."
        yield "warning", f"{text} Set appendfsync always."
    if 0 < info.get("maxmemory", 0) * FULLEST < info["used_memory"]:
        yield "warning", "Its memory is nearly full, so new jobs are refused. Delete old ones."


def _sandbox(team: Team) -> Said:
    for each in team.tree().values():
        workers = each.spec.workers.values()
        commands = any(w.check or any(tool.use == "Bash" for tool in w.tools) for w in workers)
        if not (commands or each.spec.supervisor.check):
            continue
        if not each.spec.sandbox.enabled:
            yield "warning", f'Team "{each.name}" runs Bash and `check` unconfined.'
            continue
        try:
            bubblewrap.outer()
            yield "ok", "Bubblewrap works on this machine."
        except SetupError as error:
            yield "warning", str(error)
        return


def _keys(team: Team, model: str | None) -> Said:
    resolved_models = {each.spec.name: each for each in team.models_used(model)}
    for name, resolved in resolved_models.items():
        if missing := resolved.missing_key():
            yield "error", missing
        elif resolved.is_local:
            yield "ok", f"{name} runs on this machine, and is downloaded when first used."
        elif resolved.key:
            yield (
                "ok",
                f"{name} has a key, from {' or '.join(resolved.key_variables)}. It was not tried.",
            )
        elif resolved.spec.api_key_env:
            yield (
                "warning",
                f"{resolved.spec.api_key_env} is not set, so {name} is called with no key.",
            )
        elif resolved.spec.base_url:
            yield "ok", f"{name} is called with no key."
        else:
            yield "warning", f"{name} finds its own key, which was not checked."
    if not resolved_models:
        yield "ok", "The team calls no model."


def _queues(team: Team, infos: list[ProcessInfo], local: bool) -> Said:
    unserved = sorted(
        local_processes.queues_of(team) - {queue for info in infos for queue in info.queues}
    )
    if not unserved:
        yield "ok", "Every queue has a process."
    elif local:
        yield "ok", f"No worker is on {listed(unserved, 100)}. `run` starts its own."
    else:
        remedy = "Start them with `chordal supervisor` and `chordal worker`."
        yield "warning", f"No worker is on {listed(unserved, 100)}. {remedy}"
