"""CrewAI's agents.yaml: a mapping from each agent's name to its role, goal and backstory."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from chordal_cluster.extraction.data_files import DataFile
from chordal_cluster.team.imports.agents import EVERY_TOOL, ImportedAgent
from chordal_schemas.records import Record
from chordal_schemas.team.values import Seconds
from chordal_schemas.text import listed
from chordal_schemas.validation import Mistake, MistakesError, validated

# Chordal always logs, and only its supervisor delegates.
COSMETIC = {"verbose", "allow_delegation"}


class _Agent(Record):
    role: str
    goal: str | None = None
    backstory: str | None = None
    llm: str | dict[str, Any] | None = None
    tools: list[str] | None = None
    max_execution_time: Seconds | None = None
    max_retry_limit: int | None = Field(default=None, ge=0, le=10**6)


def read(document: DataFile, warnings: list[str]) -> Iterator[ImportedAgent]:
    for name, data in document.data.items():
        with document.blamed():
            agent = _checked(name, data)
        if ignored := [key for key in data if key not in {*_Agent.model_fields, *COSMETIC}]:
            warnings.append(f"{document.where((name, ignored[0]))}: ignored: {listed(ignored)}.")
        role, goal = " ".join(agent.role.split()), (agent.goal or "").strip()
        parts = [f"Your role: {role}", goal and f"Your goal: {goal}", agent.backstory or ""]
        model = agent.llm.get("model") if isinstance(agent.llm, dict) else agent.llm
        tries = None if agent.max_retry_limit is None else agent.max_retry_limit + 1
        settings = {"timeout": agent.max_execution_time, "tries": tries}
        yield ImportedAgent(
            name=name,
            where=document.where((name,)),
            description=" ".join(f"{role.rstrip('.')}. {goal}".split()),
            instructions="\n\n".join(filter(None, parts)).strip(),
            model=str(model).strip() if model else None,
            tools=[EVERY_TOOL] if agent.tools is None else agent.tools,
            tools_where=document.where((name, "tools")),
            templated=True,
            settings={key: value for key, value in settings.items() if value is not None},
        )


def _checked(name: str, data: object) -> _Agent:
    try:
        return validated(_Agent, data)
    except MistakesError as error:
        found = [Mistake((name, *m.place), f'agent "{name}": {m.text}') for m in error.mistakes]
        raise MistakesError(found) from None
