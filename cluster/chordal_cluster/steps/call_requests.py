"""What a person is asked about a tool call, and what its model is told of their verdict."""

import dataclasses

from chordal_cluster import secrets
from chordal_cluster.steps import questions
from chordal_cluster.steps.decide import Ask
from chordal_cluster.steps.tools import Tool
from chordal_cluster.store.journal import Journal
from chordal_cluster.store.proposals import NewRequest, Proposal
from chordal_cluster.store.tool_history import ToolCallRecord
from chordal_schemas.journal import Outcome, Resolution

WITHDRAWN = "The call was withdrawn, and did not run."


def last(journal: Journal, entry: ToolCallRecord) -> NewRequest | None:
    return questions.last(journal, _subject(entry))


def new(
    journal: Journal,
    entry: ToolCallRecord,
    tool: Tool,
    decision: Ask,
    proposal: Proposal,
    why: str = "",
) -> NewRequest:
    opening = f"{journal.lease.message.worker} wants to call {entry.call.tool}."
    advice = (
        f"If {entry.call.tool} only looks things up, give it `repeatable: true` in the team file, "
        "and nobody is asked."
        if decision.unknown and not (tool.spec.approval or tool.keyed)
        else ""
    )
    previous, expires = last(journal, entry), tool.spec.approval_expires
    ask = questions.new(
        _subject(entry), previous, opening, decision, proposal, expires, why, advice
    )
    parameters = secrets.hide_in_schema(tool.definition.parameters_json_schema)
    return dataclasses.replace(ask, parameters=parameters)


def result_of(ask: NewRequest, said: Resolution) -> tuple[Outcome, str]:
    """For any verdict but an approval."""
    if ask.follows_other:
        how = "did take effect" if said.verdict == "answered" else "did not take effect"
        return "not_run", f"Not run. A person says that the earlier call {how}. {said.text}".strip()
    if said.verdict == "answered":
        return "worked", said.text
    if ask.kind != "approval":
        return "failed", f"The call failed. {said.text}".strip()
    if said.verdict == "withdrawn":
        return "not_run", f"{WITHDRAWN} {said.text}".strip()
    why = "was not approved in time" if said.verdict == "expired" else "was rejected"
    return "not_run", f"The call {why}, and did not run. {said.text}".strip()


def _subject(entry: ToolCallRecord) -> str:
    return f"call:{entry.step}:{entry.number}"
