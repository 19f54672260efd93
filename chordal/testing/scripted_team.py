"""Loads a team so that it can reach no model but the scripted one."""

from collections.abc import Iterator
from pathlib import Path

from chordal_cluster.team import team_file
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.team.spec import SUPERVISOR, ModelSpec, Price

KEPT = {"max_output_tokens", "context_window", "usd_per_million_tokens"}


def roles(team: Team) -> Iterator[tuple[Team, str, str]]:
    """Each role that can call a model: its team, its name there, and its name in a script."""
    for each in team.tree().values():
        agents = [
            name for name, spec in each.spec.workers.items() if spec.calls_model or spec.has_steps
        ]
        for role in (SUPERVISOR, *agents):
            yield each, role, role if each is team else f"{each.name}.{role}"


def load(path: Path | None, url: str) -> Team:
    """Each role gets a model named after it, which is free unless the team gives it a price."""
    team = team_file.load(path)
    for each, role, name in list(roles(team)):
        own = each.model(role, "local").spec.model_dump(include=KEPT, exclude_unset=True)
        free = {"usd_per_million_tokens": Price(input=0, output=0)}
        model = ModelSpec(name=f"openai-chat:{name}", base_url=url, timeout=3600, **free | own)
        each.models = each.models | {(alias := f"scripted {name}"): model}
        each.fixed_models = {**each.fixed_models, role: alias}
        search = each.spec.search.model_copy(update={"embeddings": None})
        each.spec = each.spec.model_copy(update={"search": search})
    return team
