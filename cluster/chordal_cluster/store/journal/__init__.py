"""The finished steps of a piece of work, which are also its model's transcript."""

from dataclasses import dataclass

from chordal_cluster.store import rows
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.proposals import NewRequest
from chordal_schemas import events
from chordal_schemas.events import Event
from chordal_schemas.journal import Entry, Note, NoteReason, Opening, Resolution, Result


@dataclass(frozen=True)
class EffectEnded:
    """Stored in the same write as its step."""

    number: int
    state: str
    result: str


class Journal(list[Entry]):
    def __init__(self, lease: Lease, row: rows.Row) -> None:
        super().__init__(rows.read_entries(row["journal"]))
        self.lease = lease
        self.attempt = int(row["attempt"])
        self.requests = {
            about: NewRequest.read(about, **asked)
            for about, asked in dict(row["requests"]).items()
            if asked
        }
        """What this attempt has asked. Code that resumes goes by these, and decides nothing."""
        resolved = rows.loads(row.get("resolutions"), {})
        self.resolutions = {about: Resolution(**said) for about, said in resolved.items()}
        self.unstored: str | None = None
        self.is_listened_to = False
        """As of its last model call, somebody follows the job's live text."""

    def begin(self, opening: Opening) -> None:
        """Open a conversation. It is stored with its first call, and until then is not missed."""
        self.drop_unstored()
        self.append(opening)
        self.unstored = opening.model_dump_json()

    def drop_unstored(self) -> None:
        if self.unstored:
            self.pop()
            self.unstored = None

    @property
    def opening(self) -> Opening | None:
        """Of the conversation that this attempt is in."""
        last = next((each for each in reversed(self) if isinstance(each, Opening)), None)
        return last if last and last.attempt == self.attempt else None

    async def record(
        self,
        *entries: Entry,
        event: Event | None = None,
        heard: int | None = None,
        effect: EffectEnded | None = None,
    ) -> None:
        """`heard` is how many of the messages that wait for this work the entries hold."""
        texts = [*filter(None, [self.unstored]), *(each.model_dump_json() for each in entries)]
        progress = any(isinstance(entry, Result) for entry in entries)
        beside = {"event": event and events.stored(event), "heard": heard, "effect": effect}
        await self.lease.write("journal/append", (), entries=texts, progress=progress, **beside)
        self.extend(entries)
        self.unstored = None

    def defer(self, entry: Entry, is_progress: bool = False) -> None:
        """It is stored with the lease's next write, and is not missed if none comes."""
        self.lease.deferred.append(entry.model_dump_json())
        self.lease.deferred_progress |= is_progress or isinstance(entry, Result)
        self.append(entry)

    async def note(self, reason: NoteReason, text: str, event: Event | None = None) -> None:
        """Tell the model something, in answer to the whole of its last reply."""
        await self.record(Note(attempt=self.attempt, reason=reason, text=text), event=event)
