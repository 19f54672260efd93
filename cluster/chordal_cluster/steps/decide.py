"""Decides whether a call runs, is replayed, waits or is refused. A worker's run is a call too."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from chordal_schemas.effects import Earlier
from chordal_schemas.job import Verdict


@dataclass(frozen=True)
class Tool:
    repeatable: bool = False
    keyed: bool = False
    declared: bool = False
    """Its team has said that it matters: it has `approval`, or takes an idempotency key."""
    allows_duplicates: bool = False
    replayable: bool = True
    """Otherwise its result depends on files, so an earlier one will not do."""


@dataclass(frozen=True)
class Call:
    occurrence: int = 0
    """How many times its attempt has had this same call's result already."""
    needs_approval: bool = False
    """By its rule."""
    may_replay: bool = True
    """Otherwise a person decides where an earlier result would be given."""
    backup: int | None = None
    """Its job is restored from this backup, and may have made the call since that was taken."""


@dataclass(frozen=True)
class Asked:
    """The latest request about this very call."""

    verdict: Verdict | None
    shown: Collection[int] = ()
    """The effects that it showed. An approval is given in spite of these, and of no others."""
    backup: int | None = None
    """The one that the person knew the job to be restored from."""


@dataclass(frozen=True)
class Run:
    again: Earlier | None = None
    """It is this effect once more, with its arguments and its key. Otherwise it is a new one."""
    supersedes: Sequence[int] = ()
    """The unknown effects that a person has had it run in place of."""


@dataclass(frozen=True)
class Replay:
    effect: Earlier


@dataclass(frozen=True)
class Wait:
    """For an effect that is still running. The call is then decided afresh."""

    effect: Earlier


@dataclass(frozen=True)
class Ask:
    earlier: Sequence[Earlier] = ()
    unknown: Earlier | None = None
    """The person is also to say whether this happened."""
    since_backup: bool = False
    """Or else whether the call itself has, since the backup that its job comes from."""


@dataclass(frozen=True)
class KeepAsking:
    """Its request is still open, whatever the team has come to say since."""


@dataclass(frozen=True)
class Refuse:
    why: Verdict


Decision = Run | Replay | Wait | Ask | KeepAsking | Refuse


def by_verdict(asked: Asked | None) -> KeepAsking | Refuse | None:
    """The part of `decide` that holds even if the tool has gone."""
    if asked is None or asked.verdict == "approved":
        return None
    return Refuse(asked.verdict) if asked.verdict else KeepAsking()


def decide(call: Call, tool: Tool, record: Sequence[Earlier], asked: Asked | None) -> Decision:
    """`record` is oldest first. It may hold more than bears on the call."""
    if decision := by_verdict(asked):
        return decision
    seen = asked.shown if asked else ()
    is_guarded = tool.declared and not tool.repeatable
    own = [each for each in record if each.same and each.where != "family"]
    # Those that a new effect would duplicate, and those that it might follow blindly.
    twins = [
        each
        for each in record
        if each.same and each.where != "line" and each.state != "rejected"
        if is_guarded and not tool.allows_duplicates
    ]
    others = [
        each
        for each in record
        if is_guarded and not each.same and each.where != "family" and not each.superseded
    ]

    for each in (*own, *twins, *others):
        if each.state == "running":
            return Wait(each)

    unknown = [each for each in (*own, *others) if each.state == "unknown"]
    done = [each for each in twins if each.state == "done"]
    elsewhere = [each for each in twins if each.state == "unknown" and each.where == "family"]
    withdrawn = [each for each in record if each.withdrawn and each.in_this_job]
    rejected = _rejections_in_force(record, own)
    in_doubt = not tool.repeatable and call.backup not in (None, asked and asked.backup)

    def ask() -> Ask:
        doubts = sorted(
            (*unknown, *elsewhere), key=lambda e: (e.number in seen, e.superseded, not e.same)
        )
        shown = [
            e for e in record if e.state != "failed" and (e.same or e in (*others, *withdrawn))
        ]
        earlier = list(dict.fromkeys([*doubts[:1], *shown]))
        return Ask(earlier, next(iter(doubts), None), in_doubt and not doubts)

    if rejected and not asked:
        return Refuse("withdrawn") if set(rejected) & set(withdrawn) else ask()

    had = [each for each in own if each.state == "done" and tool.replayable and not tool.repeatable]
    for each in had[call.occurrence : call.occurrence + 1]:
        if each.where == "line" and each.number not in seen:
            if not call.may_replay:
                return ask()
            return Run(each) if each.keyed and tool.keyed and not each.corrected else Replay(each)

    if any(each.number not in seen for each in (*done, *elsewhere)):
        return ask()
    for each in unknown:
        if each.same and each.keyed and (tool.keyed or tool.repeatable):
            return Run(each)
    needs_person = call.needs_approval or (is_guarded and withdrawn)
    if any(each.number not in seen for each in unknown) or (needs_person and not asked) or in_doubt:
        return ask()
    # An attempt that goes further than those before it still repeats what they did.
    repeats = is_guarded and not tool.allows_duplicates
    if repeats and any(each.number not in seen for each in had):
        return ask()
    return Run(supersedes=[each.number for each in unknown if each.same])


def _rejections_in_force(record: Sequence[Earlier], own: Sequence[Earlier]) -> list[Earlier]:
    """One is spent for a line that has since been allowed to make the call."""
    last = max((each.number for each in own if each.state != "rejected"), default=-1)
    return [e for e in record if e.same and e.state == "rejected" and e.number > last]
