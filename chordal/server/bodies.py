"""Takes in requests' bodies, so that no number of them can stall the server or fill its memory.

Parsing can take thirty times a body's size in memory, and Python does it on one core. So a heavy
body is first written to disk, as slowly as it comes, and the heavy ones are parsed one at a time.
"""

import asyncio
import contextlib
import functools
import gc
import tempfile
import weakref
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import IO

from starlette.requests import Request
from starlette.types import Message, Receive

from chordal_schemas import size_limits
from chordal_schemas.errors import InputError, TooLargeError, TooManyError
from chordal_schemas.size_limits import MB

UPLOADS = "/v1/jobs"
BODY_BYTES, BODY_VALUES = 4 * MB, 100_000
SIGN_IN_BYTES = 2**14
LIGHT_BYTES, LIGHT_MARKS = 2**17, 2000
PIECE_BYTES = 2**15
USERS_AT_ONCE, STAFFS_AT_ONCE = 4, 32
"""How many requests with a heavy body one token may have under way. Any more wait, unread."""
START_SECONDS = 120
"""For a body's first bytes and that wait, both of which hold some memory."""
PAUSE_SECONDS = 0.01
"""Between two heavy bodies, for the light requests that have come meanwhile."""
SHORT_HOLD_SECONDS = 0.05
HOLD_SECONDS = {UPLOADS: None, "/mcp": 5}
"""The lock is held until the reply, or for this long, since a request may wait for a job.

Only these two routes go on working on a body in a thread.
"""


@dataclass
class _Sender:
    under_way: asyncio.Semaphore
    in_line: asyncio.Lock = field(default_factory=asyncio.Lock)
    """One place in the line each, so that a sender's many bodies hold another's up by one."""


@dataclass(frozen=True)
class Body:
    receive: Receive
    answered: Callable[[], None] = lambda: None
    """To be called when the reply begins."""


class Bodies:
    def __init__(self, upload_mb: int) -> None:
        self._limits = {UPLOADS: upload_mb * MB, "/sign-in": SIGN_IN_BYTES}
        self._senders = weakref.WeakValueDictionary[str | None, _Sender]()
        self._parsing = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        return self._parsing.locked()

    @contextlib.asynccontextmanager
    async def taken_in(self, request: Request) -> AsyncIterator[Body]:
        if not {"content-length", "transfer-encoding"} & {*request.headers}:
            yield Body(request.receive)
            return
        pieces, start = self._within_limit(request), bytearray()
        async with _in_time():
            async for piece in pieces:
                start += piece
                if len(start) > LIGHT_BYTES:
                    break
        if _is_light(start):
            yield Body(_replayed(request, lambda: bytes(start), len(start)))
            return
        sender = self._sender_of(request)
        async with _in_time():
            await sender.under_way.acquire()
        with contextlib.ExitStack() as stack:
            stack.callback(sender.under_way.release)
            file = stack.enter_context(tempfile.TemporaryFile())
            file.write(start)
            async for piece in pieces:
                file.write(piece)
            size = file.tell()
            async with self._alone(sender) as release:
                await asyncio.to_thread(_check, request, file)
                file.seek(0)
                if seconds := HOLD_SECONDS.get(request.scope["path"], SHORT_HOLD_SECONDS):
                    asyncio.get_running_loop().call_later(seconds, release)
                # A form is parsed as it is read, on the event loop.
                read = functools.partial(file.read, PIECE_BYTES if is_form(request) else size)
                yield Body(_replayed(request, read, size), release)

    async def _within_limit(self, request: Request) -> AsyncIterator[bytes]:
        limit = self._limits.get(request.scope["path"], BODY_BYTES)
        too_large = f"The body is larger than the limit of {limit / MB:.3g} MB."
        if int(request.headers.get("content-length", 0)) > limit:
            raise TooLargeError(too_large)
        size = 0
        async for piece in request.stream():
            if (size := size + len(piece)) > limit:
                raise TooLargeError(too_large)
            yield piece

    def _sender_of(self, request: Request) -> _Sender:
        caller = getattr(request.state, "caller", None)
        most = STAFFS_AT_ONCE if caller and not caller.is_user else USERS_AT_ONCE
        token_id = caller and caller.token_id
        return self._senders.setdefault(token_id, _Sender(asyncio.Semaphore(most)))

    @contextlib.asynccontextmanager
    async def _alone(self, sender: _Sender) -> AsyncIterator[Callable[[], None]]:
        """Holds the lock on parsing. Gives the function that releases it early."""
        with contextlib.ExitStack() as held:
            for lock in (sender.in_line, self._parsing):
                await lock.acquire()
                held.callback(lock.release)
            await asyncio.sleep(PAUSE_SECONDS)
            # The collector would walk a growing tree of millions of values again and again, and
            # nothing else runs meanwhile. What the last body has left is still young.
            gc.collect(1)
            gc.disable()
            held.callback(gc.enable)
            yield held.close


@contextlib.asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(START_SECONDS):
            yield
    except TimeoutError:
        text = "The body came too slowly, or behind too many others of this token."
        raise TooManyError(text, retry_after=10) from None


def is_form(request: Request) -> bool:
    return media_type(request) == "multipart/form-data"


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _is_light(start: bytearray) -> bool:
    """A form's part costs about as much as twenty of JSON's values."""
    marks = sum(map(start.count, b",:[{&")) + 20 * start.count(b"\r\n--")
    return len(start) <= LIGHT_BYTES and marks <= LIGHT_MARKS


def _check(request: Request, file: IO[bytes]) -> None:
    if is_form(request):
        return
    file.seek(0)
    if b"\0" in file.read(4):  # Python would read it as UTF-16, which the count cannot.
        raise InputError("The body should be JSON, in UTF-8.")
    file.seek(0)
    pieces = (each.decode("latin-1") for each in iter(lambda: file.read(MB // 4), b""))
    most = size_limits.VALUES if request.scope["path"] == UPLOADS else BODY_VALUES
    size_limits.check_json_pieces(pieces, "The body", most)


def _replayed(request: Request, read: Callable[[], bytes], size: int) -> Receive:
    left: int | None = size

    async def receive() -> Message:
        nonlocal left
        if left is None:
            return await request.receive()
        if left < size:
            await asyncio.sleep(0)
        piece = read()
        left = left - len(piece) or None
        return {"type": "http.request", "body": piece, "more_body": left is not None}

    return receive
