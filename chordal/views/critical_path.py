"""The chain of subtasks that a job had to wait for."""

from datetime import datetime
from itertools import groupby

from chordal.views.job_tree import Part, Piece


def of(part: Part, now: datetime) -> list[Piece]:
    """In each round: what ended last, what that waited for longest, and so on back."""

    def ended(piece: Piece) -> datetime:
        return piece.shown.finished_at or now

    path: list[Piece] = []
    for _, members in groupby(part.pieces, lambda piece: piece.shown.round):
        ran = {piece.stored.number: piece for piece in members if piece.shown.started_at}
        chain: list[Piece] = []
        choices = list(ran.values())
        while choices:
            chain.append(max(choices, key=ended))
            choices = [ran[number] for number in chain[-1].stored.needs if number in ran]
        for piece in reversed(chain):
            path += [piece, *(of(piece.child, now) if piece.child else [])]
    return path
