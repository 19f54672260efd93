"""What a person is asked about a tool call or a subtask, and what they have said about it."""

from chordal_cluster.steps.decide import Ask, Asked
from chordal_cluster.store.journal import Journal
from chordal_cluster.store.proposals import NewRequest, Proposal
from chordal_schemas.journal import Outcome, Resolution

AGAIN = ":again"
WITHDRAWN = "The call was withdrawn, and did not run."
UNSEEN = "The same call has been made elsewhere since the approval was asked for."


def last(journal: Journal, about: str) -> NewRequest | None:
    found = None
    while about in journal.requests:
        found, about = journal.requests[about], about + AGAIN
    return found


def as_asked(journal: Journal, request: NewRequest | None) -> Asked | None:
    if request is None:
        return None
    verdict = said.verdict if (said := journal.resolutions.get(request.about)) else None
    # Its effect's outcome became known by itself.
    if request.kind == "escalation" and verdict == "withdrawn":
        return None
    return Asked(verdict, request.shows, said.backup if said else None)


def new(
    about: str,
    previous: NewRequest | None,
    opening: str,
    decision: Ask,
    proposal: Proposal,
    expires: float | None,
    why: str = "",
    advice: str = "",
) -> NewRequest:
    """`why` says what kept an approval, `previous`, from letting it run."""
    unknown, is_doubt = decision.unknown, decision.unknown or decision.since_backup
    text = " ".join(filter(None, [opening, why, _about_earlier(decision), advice]))
    return NewRequest(
        previous.about + AGAIN if previous else about,
        "escalation" if is_doubt else "approval",
        text,
        proposal.tool,
        proposal.arguments,
        None if is_doubt else expires,
        proposal.given,
        proposal=proposal,
        shows=[each.number for each in decision.earlier],
        unknown=unknown.number if unknown else None,
        follows_other=bool(unknown and not unknown.same),
        replaces=(previous.about, why or UNSEEN)
        if previous and not decision.since_backup
        else None,
    )


def result_of(ask: NewRequest, said: Resolution) -> tuple[Outcome, str]:
    """What a model is told of its call, after any verdict but an approval."""
    if ask.follows_other:
        how = "did take effect" if said.verdict == "answered" else "did not take effect"
        return "not_run", f"Not run. A person says that the earlier call {how}. {said.text}".strip()
    if said.verdict == "answered":
        return "worked", said.text
    if ask.kind != "approval" and not ask.since_backup:
        return "failed", f"The call failed. {said.text}".strip()
    if said.verdict == "withdrawn":
        return "not_run", f"{WITHDRAWN} {said.text}".strip()
    why = "was not approved in time" if said.verdict == "expired" else "was rejected"
    return "not_run", f"The call {why}, and did not run. {said.text}".strip()


def _about_earlier(decision: Ask) -> str:
    if decision.unknown:
        which = "The same call" if decision.unknown.same else "An earlier call"
        return (
            f"{which} was cut off or ended in an error, and may or may not have taken effect. "
            "Find out. If it happened, answer with its result. If it did not, reject. "
            f"Or approve, to run {'it again' if decision.unknown.same else 'this call too'}."
        )
    states = {each.state for each in decision.earlier if each.same}
    if "done" in states:
        return "The same call has been made already. Approve only if it should happen again."
    if "unknown" in states:
        return "The same call may have taken effect already."
    if any(each.withdrawn and each.in_this_job for each in decision.earlier):
        return "The user had an earlier one withdrawn."
    if "rejected" in states:
        return "The same call was put to a person before, and not approved."
    return ""
