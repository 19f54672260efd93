"""A family's record of effects, as a decision reads it and as models and people are told it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from chordal_schemas.job import Effect, EffectState
from chordal_schemas.text import clip

Tally = Mapping[str, Mapping[str, int]]
"""By tool or worker, how many of its effects are in each state."""
MOST_NAMED = 30


@dataclass(frozen=True)
class Earlier:
    """An entry of the record that bears on a call which is about to run."""

    number: int
    state: EffectState
    where: Literal["attempt", "line", "family"]
    """The nearest of these that it shares with the call."""
    same: bool = True
    """Otherwise it is another call of the same tool, which was withdrawn or left unknown."""
    in_this_job: bool = True
    keyed: bool = False
    key: str | None = None
    corrected: bool = False
    """A person changed its arguments."""
    withdrawn: bool = False
    superseded: bool = False
    """It is unknown, but a person has had it run again, so it holds up no other call."""


def tally(effects: Iterable[Effect]) -> Tally:
    counts: dict[str, Counter[str]] = {}
    for each in effects:
        counts.setdefault(each.name, Counter())[each.state] += 1
    return counts


def without(whole: Tally, part: Tally) -> Tally:
    return {name: Counter(each) - Counter(part.get(name, {})) for name, each in whole.items()}


def outcomes(counts: Tally) -> str:
    """For a model, as in "refund (1 done, 1 unknown)". Empty if there are no effects."""
    states = ("done", "unknown", "running", "failed", "rejected")
    said = [
        f"{clip(name, 80)} ({how})"
        for name, each in sorted(counts.items())
        if (how := ", ".join(f"{each[state]:,} {state}" for state in states if each.get(state)))
    ]
    text = ", ".join(said[:MOST_NAMED]) + (" and more." if said[MOST_NAMED:] else ".")
    if any(each.get("unknown") for each in counts.values()):
        text += " What is unknown may have happened."
    return text if said else ""


def already_done(effects: Iterable[Effect] | Tally) -> str:
    """For a person, about a job that stopped short. Empty if nothing can have happened."""
    counts, sentences = effects if isinstance(effects, Mapping) else tally(effects), []
    starts = {"Already done": ["done"], "Not known whether it was done": ["unknown", "running"]}
    for start, states in starts.items():
        times = {name: sum(each.get(s, 0) for s in states) for name, each in counts.items()}
        named = [name + (f" ({n:,} times)" if n > 1 else "") for name, n in times.items() if n]
        sentences += [f"{start}: {', '.join(named[:MOST_NAMED])}."] if named else []
    return " ".join(sentences)
