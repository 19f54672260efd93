"""The supervisor's conversation with its model, which lasts for all rounds of a job.

A reply stays the journal's last entry until it has been dealt with, so a turn that was parked or
cut off takes it up again without calling the model.
"""

import itertools
from typing import Literal

from chordal_cluster import secrets
from chordal_cluster.models import gateway
from chordal_cluster.models.conversation import Conversation
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Note, Opening, Reply
from chordal_schemas.team.spec import SUPERVISOR
from chordal_supervisor import memory, requests
from chordal_supervisor.decisions import Decision, Delegate, Fail, Finish
from chordal_supervisor.model import prompts, replies, review
from chordal_supervisor.turn import Turn

BAD_TRIES = 3
SAME_PLAN_ROUNDS = 3


async def decide(turn: Turn) -> Decision:
    lease, team = turn.lease, turn.team
    if not any(isinstance(entry, Opening) for entry in lease.journal):
        files = await turn.files()
        text = prompts.opening(turn.job.submission, None if files is None else sorted(files))
        text = "\n\n".join(filter(None, [*await memory.recall(turn), text]))
        await lease.record(Opening(attempt=lease.attempt, text=text))
    if stopped := await _show_results(turn):
        return stopped

    conversation = Conversation(prompts.system(team), prompts.tools(team), lease.journal)
    resolved = team.model(SUPERVISOR, turn.node.default_model(lease))
    while True:
        if not isinstance(reply := lease.journal[-1], Reply):
            if _calls_this_round(turn) >= lease.limits.steps:
                return Fail(_over_limit(turn, "steps", lease.limits.steps))
            reply = await gateway.ask(lease, resolved, conversation)
        try:
            if decision := await _deal_with(turn, reply):
                return decision
        except InputError as refusal:
            if _bad_tries(turn) + (reply.attempt == lease.attempt) >= BAD_TRIES:
                return Fail(
                    f"The supervisor made {BAD_TRIES} bad tries in a row. The last: {refusal}"
                )
            await _tell(turn, "refusal", str(refusal))


async def _show_results(turn: Turn) -> Fail | None:
    chord, history = turn.job.chord, turn.history
    if chord is None or any(isinstance(e, Note) and e.chord == chord for e in turn.lease.journal):
        return None
    agents = {name for name, spec in turn.team.spec.workers.items() if spec.kind == "agent"}
    parts = [review.of_round(history, agents)]
    if (merged := await turn.merged()).conflicts:
        parts.append(f"{merged.account()}\n{prompts.ON_CONFLICT}")
    if worn := history.failed_again():
        said = await requests.escalate(turn, worn, f"failed:{chord}:{turn.lease.attempt}")
        if said.verdict == "rejected":
            return Fail(f"A person stopped the job after two failed redos. {said.text}".strip())
        parts.append(
            f"A person was asked about the failed redos, and says: {said.text or 'Go on.'}"
        )
    if isinstance(last := turn.lease.journal[-1], Reply) and _times_run(turn, last):
        parts.append(
            "You have repeated the same plan. Change it or finish, or you will be stopped."
        )
    if turn.job.shown.rounds >= turn.lease.limits.rounds:
        parts.append("That was the last round allowed. Finish now.")
    else:
        parts.append("If the goal is met, call finish with the answer.")
    await _tell(turn, "review", "\n\n".join(parts), chord)
    return None


async def _deal_with(turn: Turn, reply: Reply) -> Decision | None:
    """The decision, or null once the model has been answered and must go on."""
    lease = turn.lease
    about = f"{len(lease.journal)}:{lease.attempt}"
    shown = requests.plan_shown(turn, f"plan:{about}")
    decision = Delegate(turn.checked(shown)) if shown else replies.read(reply, turn)
    if isinstance(decision, replies.Question):
        return await _tell(turn, "person", await requests.answer(turn, decision.text, about))
    if isinstance(decision, Fail) and reply.attempt < lease.attempt:
        return await _tell(turn, "person", "A person has resumed the job. Try again.")
    if isinstance(decision, Finish) and (objection := await turn.objection(decision.answer)):
        raise InputError(f"The job cannot finish yet. Delegate what mends this. {objection}")
    if not isinstance(decision, Delegate):
        return decision

    if turn.job.shown.rounds >= lease.limits.rounds:
        return Fail(_over_limit(turn, "rounds", lease.limits.rounds))
    if _times_run(turn, reply) >= SAME_PLAN_ROUNDS:
        repeated = f"repeated the same plan after it had run in {SAME_PLAN_ROUNDS} rounds"
        return Fail(f"The supervisor was stopped: it {repeated}. Its results are kept.")
    if worn := turn.history.rejected_again(decision.subtasks):
        said = await requests.escalate(turn, worn, f"rejected:{about}")
        if said.verdict == "rejected":
            return Fail(f"A person stopped the job after two failed redos. {said.text}".strip())
        if said.verdict == "answered":
            return await _tell(turn, "person", f"Your plan was not run. A person says: {said.text}")
    if refusal := await requests.plan_refusal(turn, decision.subtasks, f"plan:{about}"):
        return await _tell(turn, "person", f"{refusal}\nNothing ran.")
    return decision


async def _tell(
    turn: Turn, reason: Literal["review", "refusal", "person"], text: str, chord: str | None = None
) -> Decision | None:
    text = secrets.hide(text)
    note = Note(attempt=turn.lease.attempt, reason=reason, text=text, chord=chord)
    event = {"kind": "reply_sent_back", "reason": text} if reason == "refusal" else None
    await turn.lease.record(note, event=event)
    return None


def _over_limit(turn: Turn, limit: str, value: int) -> str:
    return (
        f"The supervisor did not finish within the `{limit}` limit of {value:,}. Its results are "
        f"kept. Go on with: chordal resume {turn.job.root.id} --limit {limit}={value * 2}"
    )


def _this_attempt(turn: Turn) -> list[Reply | Note]:
    """Replies and notes since the job was last resumed from a failure, newest first."""
    talk = (entry for entry in reversed(turn.lease.journal) if isinstance(entry, Reply | Note))
    return list(itertools.takewhile(lambda entry: entry.attempt == turn.lease.attempt, talk))


def _bad_tries(turn: Turn) -> int:
    count = 0
    for note, reply in itertools.pairwise(_this_attempt(turn)):
        if isinstance(note, Note):
            if note.reason != "refusal" or not isinstance(reply, Reply):
                break
            count += 1
    return count


def _calls_this_round(turn: Turn) -> int:
    since = itertools.takewhile(lambda e: isinstance(e, Reply) or not e.chord, _this_attempt(turn))
    return sum(isinstance(entry, Reply) for entry in since)


def _times_run(turn: Turn, reply: Reply) -> int:
    """In how many reviewed rounds this reply's plan has run."""
    gist = replies.gist(reply)
    return sum(
        isinstance(note, Note) and note.reason == "review" and replies.gist(earlier) == gist
        for note, earlier in itertools.pairwise(_this_attempt(turn))
        if gist and isinstance(earlier, Reply)
    )
