"""Commands that show an operator what the cluster is doing, and what a job did."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from chordal.cli import output
from chordal.cli.options import CommonFlags, JobId, command, flag
from chordal_schemas.text import span

commands = typer.Typer()


@command(commands)
def workers(common: CommonFlags) -> None:
    """Show each specialty's processes, slots, backlog and oldest wait."""
    queues = common.client.workers()
    rows = [
        [each.queue, *(f"{n:,}" for n in (each.processes, each.busy, each.free, each.backlog))]
        + [span(each.oldest_wait_seconds) if each.backlog else ""]
        for each in queues
    ]
    heading = ["QUEUE", "PROCESSES", "BUSY", "FREE", "BACKLOG", "OLDEST WAIT"]
    sick = dict.fromkeys(complaint for each in queues for complaint in each.sick)
    text = "\n".join([output.table([heading, *rows]), *sick])
    common.report(queues, text if rows else "No process is running, and no work waits.")


@command(commands)
def metrics(
    common: CommonFlags,
    port: Annotated[int, flag("N", "Default 9555.", min=1, max=65535)] = 9555,
    address: Annotated[str, flag("HOST", "Default: loopback.")] = "127.0.0.1",
) -> None:
    """Serve the queues' figures, jobs, tokens and cost to Prometheus."""
    from chordal.monitoring import metrics
    from chordal.service.cluster_handle import ClusterHandle
    from chordal_cluster.runtime import logs

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    metrics.serve(ClusterHandle(common.settings(), waits_for_failover=False), address, port)
    logs.start()
    output.note(f"Metrics are at http://{address}:{port}/metrics")
    while True:
        signal.pause()


@command(commands)
def alive(common: CommonFlags) -> int:
    """Exit 0 if a supervisor or worker on this host has a live heartbeat, else 1."""
    from chordal.service.cluster_handle import ClusterHandle
    from chordal.service.health import queues
    from chordal_cluster import event_loops

    cluster = ClusterHandle(common.settings())
    found = [info.id for info in event_loops.chordal.run(queues.on_this_host(cluster))]
    text = "\n".join(found) or "No supervisor or worker on this host has a live heartbeat."
    common.report({"alive": bool(found), "processes": found}, text)
    return 0 if found else 1


@command(commands)
def report(
    common: CommonFlags,
    job: JobId,
    file: Annotated[
        Path | None, flag("FILE", "Default: JOB.html. - is stdout.", "--output")
    ] = None,
) -> None:
    """Write a job as one self-contained HTML page."""
    job = common.client.status(job, outputs=False).id
    page = common.client.report(job)
    path = file or Path(f"{job}.html")
    if path != Path("-"):
        output.write(path, page, "the report")
        common.report({"job": job, "file": str(path)}, str(path))
    elif common.json:
        output.show_json({"job": job, "html": page})
    else:
        sys.stdout.buffer.write(page.encode())
