"""Commands that set up, run and check the cluster itself."""

import gc
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chordal.cli import output
from chordal.cli.options import CommonFlags, Owner, argument, command, flag, switch

if TYPE_CHECKING:
    from chordal_cluster.runtime.node import ProcessOptions
    from chordal_cluster.settings import Settings

commands = typer.Typer()
Slots = Annotated[int | None, flag("N", "Tasks at once. Default 32.", min=1, max=10000)]
DEFAULT_SLOTS = 32


def _redis_url(settings: "Settings") -> str:
    """With no Redis set, the local one, which this process then keeps running."""
    if settings.redis:
        return settings.redis
    from chordal.local.redis_server import LocalRedis

    local = LocalRedis()
    local.hold()
    return local.url


def _before_large_imports() -> None:
    from chordal_cluster.runtime import heartbeat

    heartbeat.fork_early()
    gc.set_threshold(1_000_000)  # They make little garbage. `lifecycle.serve` lowers it again.


@dataclass
class ProcessFlags:
    concurrency: Slots = None
    lane: Annotated[str | None, typer.Option(hidden=True)] = None
    owner: Owner = None

    def options(self, settings: "Settings") -> "ProcessOptions":
        from chordal.local import redis_server
        from chordal_cluster.runtime.node import ProcessOptions

        url = _redis_url(settings)
        is_local = redis_server.is_local(url)
        if is_local and self.owner:  # It may finish its last step after its owner has gone.
            redis_server.LocalRedis().hold()
        slots = self.concurrency or DEFAULT_SLOTS
        return ProcessOptions(
            url, slots, self.lane, self.owner, is_local, redis_server.store_for(url, settings)
        )


@command(commands)
def init(
    common: CommonFlags,
    example: Annotated[str | None, argument("[EXAMPLE]", "Such as review.")] = None,
) -> None:
    """Write a starter team in this folder, or copy an example."""
    from chordal.files import init

    files = [str(each) for each in init.write(example, Path())]
    then = "Read README.md next." if "README.md" in files else "Check it with: chordal team"
    common.report({"files": files}, f"Wrote {', '.join(files)}. {then}")


@command(commands)
def team(common: CommonFlags) -> None:
    """Check the team's files, and list its workers."""
    from chordal.local import team_names
    from chordal_schemas.text import clip, listed

    settings = common.settings()
    view = team_names.look_at(settings).view(settings.model)
    for warning in view.warnings:
        output.note(warning)
    rows = [["WORKER", "KIND", "QUEUE", "MODEL", "TOOLS", "DESCRIPTION"]]
    for each in view.workers:
        tools, description = clip(", ".join(each.tools), 40), clip(each.description, 60)
        rows.append([each.name, each.kind, each.queue, each.model or "", tools, description])
    skills = [f"Skills: {listed(view.skills, 200)}."] if view.skills else []
    common.report(view, "\n\n".join([output.table(rows), *skills, *view.notes]))


@command(commands)
def doctor(
    common: CommonFlags,
    models: Annotated[
        bool, switch("--models", "Also make one small, paid call to each model.")
    ] = False,
) -> int:
    """Check Redis, the store, the team, its keys, and which queues have no worker."""
    found = common.client.doctor(models=models)
    rows = [[each.level, each.check, each.text] for each in found.findings]
    common.report(found, output.table(rows))
    errors = {each.check for each in found.findings if each.level == "error"}
    return 5 if errors & {"redis", "store"} else 2 if "team" in errors else int(bool(errors))


@command(commands)
def migrate(common: CommonFlags) -> None:
    """Bring the stored data of every team to this version's format."""
    done = common.client.migrate()
    text = f"Migrated from format {done.was} to format {done.format}."
    if done.was == done.format:
        text = f"The data is already in format {done.format}."
    common.report(done, text)


@command(commands)
def supervisor(common: CommonFlags, process: ProcessFlags) -> None:
    """Run a supervisor process, for the team and its sub-teams."""
    _before_large_imports()
    from chordal import extensions
    from chordal.local import team_names
    from chordal_supervisor.tasks import serve

    settings = common.settings()
    team, options = team_names.load(settings), process.options(settings)
    # A process with a lane lasts only as long as one command.
    if not team.spec.schedules or options.lane:
        serve(team, settings, options, extensions.built_in())
    from chordal.files import scheduler
    from chordal.service.cluster_handle import ClusterHandle

    cluster = ClusterHandle.serving(team, settings, options.url)
    serve(team, settings, options, extensions.built_in(), lambda: scheduler.run(cluster))


@command(commands)
def worker(
    common: CommonFlags,
    process: ProcessFlags,
    names: Annotated[list[str] | None, argument("[NAME]...", "Default: all.")] = None,
) -> None:
    """Run a worker process, for the specialties named."""
    _before_large_imports()
    from chordal import extensions
    from chordal.local import team_names
    from chordal_worker_pool.tasks import serve

    settings = common.settings()
    team, options = team_names.load(settings), process.options(settings)
    serve(team, names or [], settings, options, extensions.built_in())


@command(commands)
def up(common: CommonFlags, concurrency: Slots = None) -> None:
    """Start a supervisor, a worker, the server and Flower in the background."""
    from chordal.local import daemon

    running = daemon.up(common.settings(), concurrency)
    lines, link = [f'Team "{running.team}" is up. Logs are in {running.logs}.'], None
    if running.flower:
        lines.append(f"Flower is at {running.flower}")
    if running.console:
        link = f"{running.console}/sign-in?code={common.client.sign_in_code()}"
        lines.append(f"The console is at {link}\nThat link signs you in, once.")
    shown = running.model_dump(exclude={"fingerprint"}) | {"sign_in": link}
    common.report(shown, "\n".join(lines))


@command(commands)
def down(common: CommonFlags) -> None:
    """Stop what `up` started. Jobs are kept."""
    from chordal.local import daemon, team_names

    stopped = daemon.down(team_names.name_of(common.settings()))
    text = f"Stopped {', '.join(stopped)}." if stopped else "Nothing was up."
    common.report({"stopped": stopped}, text)


@command(commands, hidden=True)
def run_daemon(common: CommonFlags, concurrency: Slots = None) -> None:
    import asyncio

    from chordal.local import daemon

    asyncio.run(daemon.run_daemon(common.settings(), concurrency))


@command(commands)
def flower(
    common: CommonFlags,
    port: Annotated[int, flag("N", min=1, max=65535)] = 5555,
    address: Annotated[
        str, flag("HOST", "Any but loopback needs FLOWER_BASIC_AUTH.")
    ] = "127.0.0.1",
    owner: Owner = None,
) -> None:
    """Watch the cluster's queues and tasks in a browser."""
    import asyncio

    from chordal.local import process_supervisor
    from chordal.monitoring import flower

    flower.check_address(address)
    url = _redis_url(common.settings())
    with common.new_client() as client:
        client.jobs(last=1)  # Fails clearly if Redis is out of reach.
    process_supervisor.end_with(owner)
    asyncio.run(flower.serve(url, address, port))
