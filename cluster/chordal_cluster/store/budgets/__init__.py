"""The budgets of a team and of its scopes: those of its file, and those that an operator sets."""

from collections.abc import Mapping
from typing import Any

from chordal_cluster.store import ids, rows
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.budgets import Budget
from chordal_schemas.team.spec import TeamSpec

DEFAULT = "default"
"""Gives a part of a budget back to the team file."""


def _stored(parts: Mapping[str, Any]) -> dict[str, str]:
    """Null lifts a limit."""
    found = {name: str(value).lower() for name, value in parts.items()}
    if "usd" in found:
        usd = found.pop("usd")
        found["nano"] = usd if usd in ("none", DEFAULT) else str(rows.nano(parts["usd"]))
    return found


async def deploy(
    connection: Connection, spec: TeamSpec, by_supervisor: bool, unless_deployed: bool = False
) -> None:
    written = spec.budgets.model_dump(exclude_none=True)
    budgets = {kind: _stored(parts) for kind, parts in written.items()}
    given: rows.Row = {"team": spec.name, "budgets": budgets, "text": rows.dumps(written)}
    given.update(by_supervisor=by_supervisor, unless_deployed=unless_deployed)
    await connection.run("budgets/deploy", **given)


async def read(connection: Connection, team: str, scope: str | None) -> Budget:
    row = await connection.run("budgets/read", team=team, scope=scope)
    by_hand = [part.replace("nano", "usd") for part in row["set"]]
    return Budget.model_validate(row | {"scope": scope, "set": by_hand})


async def scopes_with_own(connection: Connection, team: str) -> set[str]:
    return set(await connection.scan("budgets/list_scopes", team=team))


async def set_parts(
    connection: Connection, team: str, scope: str | None, parts: Mapping[str, Any], by: str
) -> None:
    given: rows.Row = {"team": team, "scope": scope, "parts": _stored(parts), "by": by}
    await connection.run("budgets/set", text=rows.dumps(parts), receipt=ids.fresh(), **given)
