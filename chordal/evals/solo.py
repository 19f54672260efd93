"""One agent with a whole team's instructions and tools: the rival that `eval --solo` runs."""

from dataclasses import dataclass, field

from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import InputError
from chordal_schemas.team import mcp
from chordal_schemas.team.spec import SUPERVISOR, SupervisorSpec, ToolSpec, WorkerSpec

ALONE = (
    "You do alone what a team would do. You have the tools of all its workers, and nobody to "
    "delegate to. Your result goes to the user."
)


@dataclass(eq=False)
class SoloTeam(Team):
    """Its one worker has the name of the team's first agent, and so runs on that one's queue."""

    agents: dict[str, WorkerSpec] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    @property
    def worker(self) -> str:
        return next(iter(self.spec.workers))

    def denies(self, worker: str, server: str, tool: str) -> bool:
        return not any(
            mcp.lists(each.use, server, tool) and not Team.denies(self, name, server, tool)
            for name, spec in self.agents.items()
            for each in spec.tools
        )


def of(team: Team) -> SoloTeam:
    spec = team.spec
    agents = {name: each for name, each in spec.workers.items() if each.calls_model}
    if not agents:
        raise InputError(
            f'Team "{team.name}" has no agent of Chordal\'s own, so it has no solo agent.'
        )
    left_out = [f'the {w.kind} worker "{n}"' for n, w in spec.workers.items() if n not in agents]
    left_out += [
        f'the `{setting}` of "{name}"'
        for name, each in [*agents.items(), ("supervisor", spec.supervisor)]
        for setting in ("output", "plan", "merge", "approve_plan", "check")
        if getattr(each, setting, None) and (name, setting) != ("supervisor", "check")
    ]
    tools: dict[str, ToolSpec] = {}
    for tool in (tool for each in agents.values() for tool in each.tools):
        if (first := tools.setdefault(tool.name, tool)).use == tool.use:
            tools[tool.name] = _stricter(first, tool)
        else:
            left_out.append(f"the tool {tool.use}, which has the name of {first.use}")
    told = [ALONE, spec.supervisor.instructions.strip()]
    told += [f"As {n}: {w.instructions.strip() or w.description}" for n, w in agents.items()]
    named = [each.skills for each in agents.values()]
    solo = type(next(iter(agents.values())))(
        instructions="\n\n".join(filter(None, told)),
        model=spec.supervisor.model,
        tools=[_under_wider_approvals(each, list(tools.values())) for each in tools.values()],
        skills=None if None in named else sorted({name for each in named for name in each or ()}),
        check=spec.supervisor.check,
        approval=any(each.approval for each in agents.values()),
        tries=max(each.tries for each in agents.values()),
    )
    if any("timeout" in each.model_fields_set for each in agents.values()):
        solo = solo.model_copy(update={"timeout": sum(each.timeout for each in agents.values())})
    name, supervisor = next(iter(agents)), SupervisorSpec(merge=f"{__name__}:answer")
    alone = spec.model_copy(update={"workers": {name: solo}, "supervisor": supervisor})
    fixed = {name: model} if (model := team.fixed_models.get(SUPERVISOR)) else {}
    same = team.path, team.models, team.home, team.imports, team.naming
    return SoloTeam(alone, *same, fixed_models=fixed, agents=agents, left_out=left_out)


def answer(outputs: list[object]) -> object:
    return outputs[0]


def _stricter(one: ToolSpec, other: ToolSpec) -> ToolSpec:
    rules = {each.approval for each in (one, other) if each.approval}
    both = {
        "approval": rules.pop() if len(rules) == 1 else bool(rules),
        "approval_expires": one.approval_expires or other.approval_expires,
        "approvers": one.approvers or other.approvers,
        "repeatable": one.repeatable and other.repeatable,
        "duplicates": one.duplicates if one.duplicates == other.duplicates else "ask",
        "process": one.process or other.process,
    }
    return one.model_copy(update=both)


def _under_wider_approvals(tool: ToolSpec, tools: list[ToolSpec]) -> ToolSpec:
    """One worker may list a single MCP tool freely, and another its whole server with approval."""
    for wider in tools:
        if wider.approval and mcp.is_mcp(tool.use) and wider is not tool:
            covers = tool.use.startswith(f"{wider.use}__") or mcp.lists(wider.use, "", tool.use)
            tool = _stricter(tool, wider) if covers else tool
    return tool
