"""Has an agent take results that do not fit its window in parts, and then the parts' results.

Each part is one conversation in the subtask's journal, named after what it was given. So work that
resumes makes the same parts again, and finds the finished ones there.
"""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from chordal_cluster import fingerprint
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.store.journal import Journal
from chordal_schemas.assignment import Assignment
from chordal_schemas.journal import Opening, Reply
from chordal_schemas.text import as_text, counted
from chordal_worker_pool.failures import SubtaskFailed

Converse = Callable[[Assignment, str, bool], Awaitable[str]]
"""Takes the conversation's name, and whether it is the last."""
ON_PART = (
    "You are shown only {} here. Your reply will be combined with those on the others, so keep it "
    "short, and give all that this needs: facts, and counts and sums in place of averages."
)
ON_PARTS = (
    "There were too many results to show at once. These are your replies on each part of them."
)
MOST_LEVELS = 8


@dataclass(frozen=True)
class Piece:
    name: str
    value: Any
    is_failure: bool = False

    @property
    def size(self) -> int:
        return len(self.name) + len(as_text(self.value))


async def in_parts(assignment: Assignment, journal: Journal, converse: Converse) -> str:
    pieces = [Piece(*each) for each in assignment.results.items()]
    pieces += [Piece(*each, is_failure=True) for each in assignment.failures.items()]
    room = sum(each.size for each in pieces)

    async def ask(given: list[Piece], level: int, is_last: bool) -> str | None:
        """Null if they do not fit."""
        told = [assignment.instruction, ON_PARTS * bool(level)]
        told += (
            [] if is_last else [ON_PART.format(f"{len(given):,} of the {len(pieces):,} results")]
        )
        own: dict[str, Any] = {
            "instruction": "\n\n".join(filter(None, told)),
            "results": {each.name: each.value for each in given if not each.is_failure},
            "failures": {each.name: each.value for each in given if each.is_failure},
        }
        name = fingerprint.digest(own)[:16]
        is_settled, reply = _earlier(journal, name, of_any_attempt=not is_last)
        if is_settled:
            return reply
        own |= {} if is_last else {"feedback": None, "criteria": []}
        try:
            return await converse(assignment.model_copy(update=own), name, is_last)
        except ModelFailure as failure:
            if failure.kind != "too_long":
                raise
            journal.drop_unstored()
            return None

    for level in range(MOST_LEVELS):
        if (result := await ask(pieces, level, is_last=True)) is not None:
            return result
        room, done, replies = min(room, sum(each.size for each in pieces) // 2), 0, list[str]()
        while done < len(pieces):
            sizes = itertools.accumulate(each.size for each in pieces[done:])
            fitting = sum(1 for _ in itertools.takewhile(room.__ge__, sizes))
            part = pieces[done : done + max(fitting, 1)]
            if (reply := await ask(part, level, is_last=False)) is not None:
                replies.append(reply)
                done += len(part)
            elif len(part) == 1:
                raise SubtaskFailed(
                    f'The result of "{part[0].name}" does not fit its window alone.'
                )
            else:
                room = sum(each.size for each in part) * 2 // 3
        before, pieces = pieces, [Piece(f"part {n}", each) for n, each in enumerate(replies, 1)]
        if sum(each.size for each in pieces) >= sum(each.size for each in before):
            break
    raise SubtaskFailed(
        f"Its results do not fit its window, even once taken in {counted(len(pieces), 'part')}. "
        "Ask for less, or give it a model with a larger window."
    )


def _earlier(journal: Journal, name: str, of_any_attempt: bool) -> tuple[bool, str | None]:
    """Whether that conversation is over, and its result. One that did not fit has none."""
    openings = [(n, each) for n, each in enumerate(journal) if isinstance(each, Opening)]
    for (_, opening), (end, following) in itertools.pairwise(openings):
        # An attempt's last conversation may be the one that failed it.
        is_over = opening.part == name and opening.attempt == following.attempt
        if is_over and (of_any_attempt or opening.attempt == journal.attempt):
            last = journal[end - 1]
            is_result = isinstance(last, Reply) and not (last.calls or last.cut_off)
            return True, last.text if isinstance(last, Reply) and is_result else None
    return False, None
