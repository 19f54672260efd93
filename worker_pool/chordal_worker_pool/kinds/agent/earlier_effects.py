"""What an agent is told of the effects of earlier tries, rounds, turns and forks."""

from collections.abc import Mapping

from chordal_cluster.steps import proposals
from chordal_cluster.steps.tools import Tool
from chordal_cluster.store import effects
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.rows import StoredEffect
from chordal_schemas.team.spec import WORKSPACE_TOOLS
from chordal_schemas.text import as_text, clip
from chordal_worker_pool import earlier_attempts
from chordal_worker_pool.earlier_attempts import Tries

MOST = 60
SIZE = 12_000
TRIES = "Earlier tries have already made these calls. Do not repeat their side effects:"
WORK = "Earlier work has already made these calls. Do not repeat their side effects:"


async def told(claim: Claim, tools: Mapping[str, Tool], tries: Tries) -> list[str]:
    """Of a tool that the agent lacks, it is told only the name."""
    if not claim.work.family_has_effects:
        return []
    names = [n for n, t in tools.items() if not (t.repeatable or t.spec.use in WORKSPACE_TOOLS)]
    found = await effects.for_prompt(claim.lease, other_lines(claim, tries), names, MOST + 1)
    shown: dict[str, list[str]] = {TRIES: [], WORK: []}
    room = SIZE
    for position, each in enumerate(found):
        lines = shown[TRIES if each.in_line else WORK]
        if room < 0 or position == MOST:
            lines.append("- More, which are not shown.")
            break
        if _has_tool(claim, tools, each):
            lines.append(_described(each))
        elif each.in_line:
            lines.append(f"- {each.shown.name}, by {each.shown.worker} in {each.shown.subtask}")
        room -= len(lines[-1]) if lines else 0
    by_sub_teams = await earlier_attempts.tools_run(claim, [t for _, t in tries if t.child])
    shown[TRIES] += by_sub_teams[:MOST]
    return ["\n".join([heading, *reversed(lines)]) for heading, lines in shown.items() if lines]


def other_lines(claim: Claim, tries: Tries) -> list[str]:
    return list(dict.fromkeys(each.key for _, each in tries if each.key != claim.work.key))


def _has_tool(claim: Claim, tools: Mapping[str, Tool], effect: StoredEffect) -> bool:
    if (tool := tools.get(effect.shown.tool or "")) is None:
        return False
    if effect.source is None:
        return effect.shown.worker == claim.lease.message.worker
    return effect.source == proposals.source_of(tool)


def _described(effect: StoredEffect) -> str:
    given = "…" if effect.given is None else clip(as_text(effect.given), 1000)
    call = f"- {effect.shown.tool}({given})"
    text = clip(effect.result.get("text", ""), 1000)
    if effect.shown.state == "done":
        return f"{call} returned: {text}"
    if effect.shown.state == "running":
        return f"{call} is still running."
    how = "ended in an error" if text else "was cut off"
    return f"{call} {how}, and may have taken effect. {text}".strip()
