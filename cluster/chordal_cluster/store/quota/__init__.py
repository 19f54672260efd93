"""What a `user` token may have in Redis. The scripts enforce it, in the step that stores."""

from dataclasses import dataclass
from typing import Any

from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import TooManyError
from chordal_schemas.size_limits import MB
from chordal_schemas.team.spec import ServerSpec
from chordal_schemas.text import counted

MOST_STOPPED = 200
"""Of a token's jobs that wait for a person or are paused. Staff have to read through them."""
UPLOAD_SECONDS = 3600
"""See blobs/put."""


class StaleQuestionError(TooManyError):
    """There will be room once this job, whose question the user has left, is cancelled."""

    job: str


@dataclass(frozen=True)
class Upload:
    """Files that are counted before any job has them."""

    sizes: list[int]
    bytes: int
    hour: int


@dataclass(frozen=True)
class Quota:
    token: str
    scope: str
    most_running: int
    most_stopped: int
    most_bytes: int
    ceiling: int | None
    """The bytes at which the scope's jobs pause, if Redis has a limit."""

    @classmethod
    def of(cls, token: str, scope: str, spec: ServerSpec, maxmemory: int) -> "Quota":
        most_bytes, jobs = round(spec.user_stored_mb * MB), spec.user_unfinished_jobs
        most_bytes = min(most_bytes, maxmemory // 4) if maxmemory else most_bytes
        return cls(token, scope, jobs, max(jobs, MOST_STOPPED), most_bytes, maxmemory // 2 or None)

    def check(self, reply: Any) -> None:
        """Raises if a script's reply is a refusal."""
        match reply:
            case {"refused": "bytes"}:
                raise TooManyError(
                    f"There is no room for this: the scope may store {self.most_bytes / MB:.4g} MB "
                    "(user_stored_mb). An operator can make room by deleting its old jobs.",
                    retry_after=60,
                )
            case {"refused": "running"}:
                text = f"This token has its limit of {counted(self.most_running, 'unfinished job')}"
                raise TooManyError(f"{text}. Wait for one to end, or cancel one.", retry_after=10)
            case {"refused": "stopped"}:
                text = f"This token has {self.most_stopped:,} jobs that wait for a person."
                if "stale" not in reply:
                    raise TooManyError(f"{text} Wait for one to end, or cancel one.", 60)
                error = StaleQuestionError(f"{text} Answer one, or cancel one.", 10)
                error.job = reply["stale"]
                raise error

    async def make_room(
        self, connection: Connection, team: str, text_bytes: int, file_sizes: list[int]
    ) -> Upload | None:
        """Refuses a large job before any of it is sent to Redis."""
        upload = {"bytes": sum(file_sizes), "files": len(file_sizes), "seconds": UPLOAD_SECONDS}
        reply = await connection.run(
            "quota/make_room", team=team, quota=self, bytes=text_bytes, upload=upload
        )
        self.check(reply)
        return Upload(file_sizes, **reply) if file_sizes else None
