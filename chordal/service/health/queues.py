"""Each queue's processes, slots and backlog: what `workers`, `metrics` and Flower show."""

import socket

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.backlog import ClusterLoad, LiveProcess
from chordal_cluster.store.processes import ProcessInfo
from chordal_schemas.operations import QueueLoad
from chordal_schemas.team.spec import SUPERVISOR


async def of_queues(cluster: ClusterHandle) -> list[QueueLoad]:
    """The load on each queue of the team and its sub-teams, or with no team, of all in use."""
    teams = {t.address: t for t in cluster.team.tree().values()} if cluster.team_name else {}
    load = ClusterLoad(await cluster.connection())
    processes, backlog = await load.processes(), await load.backlog()
    named = [t.queue(role) for t in teams.values() for role in (SUPERVISOR, *t.spec.workers)]
    in_use = {*backlog.sizes, *(queue for process in processes for queue in process.queues)}

    def of_queue(queue: str) -> QueueLoad:
        team, _, name = queue.partition(".")
        same = teams[team].queues(name, cluster.team) if team in teams else [queue]
        servers = [each for each in processes if queue in each.queues]
        return QueueLoad(
            name=name,
            team=team.rpartition("/")[2],
            queue=queue,
            processes=len(servers),
            slots=sum(each.info.slots for each in servers),
            busy=sum(running in same for each in servers for running in each.running),
            free=sum(max(s.info.slots - len(s.running), 0) for s in servers if not s.sick),
            backlog=sum(backlog.sizes[each] for each in same),
            oldest_wait_seconds=max(backlog.longest_waits.get(each, 0) for each in same),
            sick=[each.complaint for each in servers if each.complaint],
        )

    found = map(of_queue, dict.fromkeys([*named, *sorted(in_use)]))
    return [each for each in found if not teams or each.queue.partition(".")[0] in teams]


async def on_this_host(cluster: ClusterHandle) -> list[ProcessInfo]:
    """This host's supervisor and worker processes whose heartbeats reach Redis."""
    processes = await ClusterLoad(await cluster.connection()).processes()
    return [each.info for each in processes if each.info.host == socket.gethostname()]


async def processes(cluster: ClusterHandle) -> list[LiveProcess]:
    """Those that serve the team or one of its sub-teams."""
    teams = {each.address for each in cluster.team.tree().values()}
    found = await ClusterLoad(await cluster.connection()).processes()
    ours = [each for each in found if teams & {queue.partition(".")[0] for queue in each.queues}]
    return sorted(ours, key=lambda each: each.info.id)
