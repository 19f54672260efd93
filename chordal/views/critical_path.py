"""The chain of subtasks that a job had to wait for."""

from datetime import datetime
from itertools import groupby

from chordal.views.job_tree import JobView, SubtaskView


def of(part: JobView, now: datetime) -> list[SubtaskView]:
    """In each round: what ended last, what that waited for longest, and so on back."""

    def ended(subtask: SubtaskView) -> datetime:
        return subtask.shown.finished_at or now

    path: list[SubtaskView] = []
    for _, members in groupby(part.subtasks, lambda subtask: subtask.shown.round):
        ran = {subtask.stored.number: subtask for subtask in members if subtask.shown.started_at}
        chain: list[SubtaskView] = []
        choices = list(ran.values())
        while choices:
            chain.append(max(choices, key=ended))
            choices = [ran[number] for number in chain[-1].stored.needs if number in ran]
        for subtask in reversed(chain):
            path += [subtask, *(of(subtask.child, now) if subtask.child else [])]
    return path
