"""Shows and sets the budget of a scope, or of the team."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.settings import login_name
from chordal_cluster.store import budgets
from chordal_schemas.budgets import Budget
from chordal_schemas.errors import InputError, Remedy
from chordal_schemas.team.spec import BudgetSpec
from chordal_schemas.validation import MistakesError, validated


async def put_in_force(cluster: ClusterHandle) -> None:
    """A supervisor does this as it starts, and the local cluster may have none running."""
    spec = cluster.team.spec
    running = (await (await cluster.processes()).read())[0] if cluster.is_local else []
    is_served = any(q.startswith(f"{spec.name}.") for each in running for q in each.queues)
    yields = is_served or not cluster.is_local
    await budgets.deploy(await cluster.connection(), spec, False, unless_deployed=yields)


async def budget(
    cluster: ClusterHandle,
    scope: str | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    by: str | None = None,
) -> Budget:
    """A scope's budget, or else the team's, with what it has spent.

    `set` first changes its `usd`, `tokens` or `per`, until that is set again. "none" lifts a
    limit, and "default" goes back to the team file's.
    """
    team, scope, parts = cluster.team, arguments.name("scope", scope), _checked(set)
    if (meant := await cluster.one_team()) != team.name:
        text = f'No team is named, so this would be about "{team.name}" and not "{meant}".'
        raise InputError(text, Remedy("name_team"))
    if isinstance(parts.get("usd"), float):
        from chordal.service.jobs.limits import require_prices

        require_prices(team, cluster.settings.model, planned=True, override=None)
    await put_in_force(cluster)
    connection = await cluster.connection()
    if parts:
        await budgets.set_parts(connection, team.name, scope, parts, by or login_name())
    return await budgets.read(connection, team.name, scope)


async def of_scopes(cluster: ClusterHandle, scopes: Sequence[str | None]) -> list[Budget]:
    connection, team = await cluster.connection(), cluster.team.name
    await put_in_force(cluster)
    return await asyncio.gather(*(budgets.read(connection, team, each) for each in scopes))


async def scopes_with_own(cluster: ClusterHandle) -> set[str]:
    return await budgets.scopes_with_own(await cluster.connection(), cluster.team.name)


def _checked(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError('Say what to set as a mapping, such as {"usd": 20}.')
    parts: dict[str, Any] = {}
    for name, value in (given or {}).items():
        is_default = value == budgets.DEFAULT and name in BudgetSpec.model_fields
        try:
            asked = {} if is_default else {name: None if value == "none" else value}
            spec = validated(BudgetSpec, asked)
        except MistakesError as error:
            raise InputError(f"The budget's {error}") from None
        parts[name] = value if is_default else getattr(spec, name)
    return parts
