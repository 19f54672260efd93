"""Reads the audit log. The scripts that make each change write it. See lib/audit.lua."""

from dataclasses import dataclass

from chordal_cluster.store import rows
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.access import Page
from chordal_schemas.audit import AuditEntry


@dataclass(frozen=True)
class Query:
    since: int = 0
    before: int | None = None
    """Both in milliseconds."""
    scope: str | None = None
    action: str | None = None
    newest_first: bool = False


async def page(
    connection: Connection, team: str, query: Query, most: int, cursor: str | None
) -> Page[AuditEntry]:
    found: list[AuditEntry] = []
    while True:
        asked: rows.Row = vars(query) | {"cursor": cursor, "most": most - len(found)}
        part = await connection.run("audit/read", team=team, **asked)
        found += map(_parse, part["page"])
        if (cursor := part.get("next")) is None or len(found) == most:
            return Page(items=found, next=cursor)


def _parse(row: rows.Row) -> AuditEntry:
    details = dict(rows.loads(row.get("details"), {}))
    shown, corrections = rows.loads(details.get("shown")), rows.loads(details.get("corrections"))
    ran_at, _, call = row.get("call", "").partition(" ")
    ran = rows.loads(call or None, {}).get("arguments")
    arguments = ran if ran is not None else shown | corrections if corrections else shown
    own = {"at": rows.moment(row["at"]), "ran_at": rows.moment(ran_at or None)}
    own |= {"arguments": arguments, "original_arguments": None if shown == arguments else shown}
    own |= {"reason": details.get("reason") or None, "budget": rows.loads(row.get("budget"))}
    if token := details.get("token"):
        own["token"] = {name: token[name] for name in ("name", "role")}
        own["token"]["groups"] = token.get("groups", "").split()
        own["token"]["expires_at"] = rows.moment(token.get("expires_at"))
    return AuditEntry.model_validate(row | own)
