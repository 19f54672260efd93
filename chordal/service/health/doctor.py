"""Checks Redis, the store, the team, its keys, and which queues have no process."""

from collections.abc import Iterable, Iterator

from chordal.local import local_processes
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.health import queues, redis_checks, store_checks
from chordal_cluster import secrets
from chordal_cluster.sandbox import bubblewrap
from chordal_cluster.store.backlog import ClusterLoad
from chordal_cluster.store.notices import LATELY_DAYS, NoticeFailures, Notices
from chordal_cluster.store.processes import ProcessInfo
from chordal_cluster.store.redis import access
from chordal_cluster.store.redis.persistence import Facts
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import (
    InputError,
    RedisUnavailableError,
    SetupError,
    StoreUnavailableError,
)
from chordal_schemas.job import Diagnosis, Finding
from chordal_schemas.text import counted, listed

Said = Iterator[redis_checks.Line]


async def examine(cluster: ClusterHandle, models: bool) -> Diagnosis:
    findings: list[Finding] = []

    def note(check: str, said: Iterable[redis_checks.Line]) -> None:
        findings.extend(Finding(check=check, level=level, text=text) for level, text in said)

    infos = connection = None
    try:
        connection = await cluster.connection()
        if cluster.is_local:
            infos = await local_processes.forget_dead(await cluster.processes())
        else:
            infos = [each.info for each in await ClusterLoad(connection).processes()]
        facts = await Facts.of(connection.redis)
        where = secrets.without_password(cluster.settings.redis or "") or "the local cluster"
        note("redis", redis_checks.of_primary(facts, where, connection.replication.needed))
        await connection.check_access(access.STORE + access.of_celery(connection.primary.url))
        note("replicas", await redis_checks.of_replicas(connection, facts))
        note("store", await store_checks.of_store(connection))
    except RedisUnavailableError as error:
        note("redis", [("error", str(error))])
    except StoreUnavailableError as error:
        note("store", [("error", str(error))])
    if connection:
        note("sentinels", await redis_checks.of_sentinels(connection))
    try:
        team = cluster.team
        name = f'"{team.name}" ({cluster.settings.team or "built in"})'
        note("team", [("ok", f"{name} has {counted(len(team.spec.workers), 'worker')}.")])
        note("team", (("warning", each) for each in team.warnings()))
        note("sandbox", _sandbox(team))
        note("keys", _keys(team, cluster.settings.model, models))
        if models:
            from chordal.service.health import model_trials

            used = team.models_used(cluster.settings.model)
            note("models", await model_trials.try_all([m for m in used if not m.missing_key()]))
        if infos is not None:
            note("queues", _queues(team, infos, cluster.is_local))
            sick = [said for each in await queues.of_queues(cluster) for said in each.sick]
            note("processes", (("warning", each) for each in dict.fromkeys(sick)))
            note("store", await store_checks.of_archive(cluster, team.spec))
        if connection and infos is not None and team.spec.notify:
            note("notices", _notices(await Notices(connection, team.name, team.spec).failures()))
    except InputError as error:
        note("team", [("error", str(error))])
    return Diagnosis(ok=all(each.level != "error" for each in findings), findings=findings)


def _sandbox(team: Team) -> Said:
    for each in team.tree().values():
        workers = each.spec.workers.values()
        commands = any(w.check or w.has_bash for w in workers)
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


def _notices(failures: NoticeFailures) -> Said:
    if failures.is_gone:
        text = "The receiver of `notify` answered 410 Gone, so no notice is sent to it."
        yield "error", f"{text} To start again, change its URL. Adding ?v=2 is enough."
    dead = f"dead in the last {LATELY_DAYS} days"
    for fate, each in (("being retried", failures.failing), (dead, failures.dead)):
        if each.count:
            text = f"{counted(each.count, 'notice')} {fate}. The latest is of job {each.job}"
            yield "warning", f"{text}: {each.error}"
    if not (failures.is_gone or failures.failing.count or failures.dead.count):
        yield "ok", "No notice is failing."


def _keys(team: Team, model: str | None, tried: bool) -> Said:
    resolved_models = {each.spec.name: each for each in team.models_used(model)}
    for name, resolved in resolved_models.items():
        if missing := resolved.missing_key():
            yield "error", missing
        elif tried:
            continue
        elif resolved.is_local:
            yield "ok", f"{name} runs on this machine, and is downloaded when first used."
        elif resolved.key:
            source = " or ".join(resolved.key_variables)
            yield "ok", f"{name} has a key, from {source}. It was not tried."
        elif variable := resolved.spec.api_key_env:
            yield "warning", f"{variable} is not set, so {name} is called with no key."
        elif resolved.spec.base_url:
            yield "ok", f"{name} is called with no key."
        else:
            yield "warning", f"{name} finds its own key, which was not checked."
    if not resolved_models:
        yield "ok", "The team calls no model."


def _queues(team: Team, infos: list[ProcessInfo], local: bool) -> Said:
    served = {queue for info in infos for queue in info.queues}
    unserved = sorted(local_processes.queues_of(team) - served)
    if not unserved:
        yield "ok", "Every queue has a process."
    elif local:
        yield "ok", f"No worker is on {listed(unserved, 100)}. `run` starts its own."
    else:
        remedy = "Start them with `chordal supervisor` and `chordal worker`."
        yield "warning", f"No worker is on {listed(unserved, 100)}. {remedy}"
