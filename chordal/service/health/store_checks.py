"""What `doctor` says of the object store, and of the history that should move there."""

from chordal.service.cluster_handle import ClusterHandle
from chordal.service.health.redis_checks import Line
from chordal_cluster.objects.backend import folder_of
from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store.archive import Archive
from chordal_cluster.store.redis import access
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import StoreUnavailableError
from chordal_schemas.team.spec import TeamSpec
from chordal_schemas.text import counted

NONE = "There is none, so every job and file stays in Redis's memory. Set CHORDAL_STORE_URL."


async def of_store(connection: Connection) -> list[Line]:
    later = ""
    try:
        if (store := await connection.store.find()) is None:
            if (url := connection.store.url) is None:
                return [("ok", NONE)]
            later = " It is used once a supervisor or a worker starts with it."
            if (folder := folder_of(url)) and not folder.exists():
                return [("ok", f"{url} does not exist yet, and will be made.{later}")]
            store = ObjectStore(url)
        await connection.check_access(access.DUMPS)
        await store.probe()
    except StoreUnavailableError as error:
        return [("error", str(error))]
    return [("ok", f"{store.url} can be read and written.{later}")]


async def of_archive(cluster: ClusterHandle, spec: TeamSpec) -> list[Line]:
    found, said = await Archive(await cluster.connection(), spec).status(), list[Line]()
    if found.error:
        said.append(("warning", f"A supervisor cannot move history out of Redis. {found.error}"))
    if found.waiting:
        said.append(("warning", f"Work waits for the store: {counted(found.waiting, 'task')}."))
    if found.overdue and not cluster.is_local:
        jobs = counted(found.overdue, "ended job")
        said.append(("warning", f"Redis still holds {jobs} that a supervisor should have moved."))
    return said
