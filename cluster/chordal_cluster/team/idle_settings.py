"""Settings about money and approvers that do less than they seem to."""

from collections.abc import Iterator, Sequence

from chordal_schemas.team.mcp import is_mcp
from chordal_schemas.team.spec import TeamSpec
from chordal_schemas.text import suggestion


def of(teams: Sequence[TeamSpec]) -> Iterator[str]:
    """The first is the top team, and the others are below it."""
    for team in teams[1:]:
        if team.budgets.team or team.budgets.scope:
            yield f'The `budgets` of team "{team.name}" do not apply while it is a sub-team.'
    workers = [worker for team in teams for worker in team.workers.values()]
    tools = [tool for worker in workers for tool in worker.tools]
    for tool in tools:
        if tool.approvers and not (tool.approval or is_mcp(tool.use)):
            yield f'"{tool.name}" has `approvers` but no `approval`, so it runs without a person.'
    named = {team.supervisor.approvers for team in teams} | {each.approvers for each in workers}
    groups = sorted(filter(None, named | {each.approvers for each in tools}))
    if not ((notify := teams[0].notify) and notify.to):
        return
    for address in notify.to:
        if address.group and address.group not in groups:
            text = f'`notify` has the group "{address.group}", which no `approvers` names.'
            yield f"{text} {suggestion(address.group, groups)}"
    for group in groups:
        if not notify.addresses_for(group):
            yield f'Nobody is told of requests for "{group}": `notify.to` has no address for it.'
