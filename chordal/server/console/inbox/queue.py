"""The inbox, and each request's card."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response

from chordal.server.console import documents
from chordal.server.console.rendering import Search, page
from chordal.server.guard import Caller
from chordal.service.access.authorized import STAFF, Authorized, Roles
from chordal.service.jobs.documents import Documents
from chordal_cluster.store.inbox import Filter, Surroundings
from chordal_schemas import job
from chordal_schemas.errors import LostObjectError, NotFoundError, StoreUnavailableError

router = APIRouter(prefix="/inbox")
READERS: Roles = (*STAFF, "approver")
ON_A_PAGE = 25


@dataclass
class Asked:
    """The filters in an address."""

    search: Search = ""
    kind: job.RequestKind | Literal[""] = ""
    action: str = ""
    scope: str = ""
    job: str = ""

    def filter(self) -> Filter:
        given = {name: value.strip() or None for name, value in vars(self).items()}
        return Filter(**given)


@dataclass(frozen=True)
class Card:
    asked: job.Request
    around: Surroundings
    documents: list[str] | None
    """Null if they cannot be looked up just now."""


@dataclass(frozen=True)
class Cards:
    open: list[Card]
    closed: list[job.Request]
    """Those that the browser still shows as open."""


async def cards(
    caller: Authorized, request: Request, wanted: Filter, most: int, cursor: str | None = None
) -> tuple[Cards, str | None]:
    found = await caller.open_requests(wanted, most, cursor)
    shown = {*request.headers.get("chordal-shown", "").split()[: 4 * ON_A_PAGE]}
    gone = await read_each(caller, [*shown - {each.id for each in found.items}])
    return Cards(await _made(caller, found.items), [e for e in gone if not e.is_open]), found.next


async def read_each(caller: Authorized, ids: list[str]) -> list[job.Request]:
    """Without those that have been deleted, or that the caller may not see."""

    async def read(id: str) -> job.Request | None:
        try:
            return await caller.request(id)
        except NotFoundError:
            return None

    return [*filter(None, await asyncio.gather(*map(read, ids)))]


async def _made(caller: Authorized, requests: list[job.Request]) -> list[Card]:
    inbox, made = await caller.inbox(Filter()), []
    surroundings = await inbox.surroundings([each.id for each in requests]) if requests else []
    files: dict[str | None, Documents | None] = {}
    for asked, around in zip(requests, surroundings, strict=True):
        if around.workspace not in files:
            try:
                files[around.workspace] = await Documents.of(caller.cluster, around.workspace)
            except (StoreUnavailableError, LostObjectError):
                files[around.workspace] = None
        named, own = (
            (asked.arguments, around.input, around.files, around.attachments),
            files[around.workspace],
        )
        made.append(Card(asked, around, own.named_in(*named) if own else None))
    return made


@router.get("")
async def inbox_page(
    caller: Caller, request: Request, asked: Annotated[Asked, Depends()], cursor: str | None = None
) -> Response:
    caller.require(READERS, "see this page")
    found, following = await cards(caller, request, asked.filter(), ON_A_PAGE, cursor)
    # The counts beside a choice of kind or action say what choosing it would list.
    others = Asked(asked.search, scope=asked.scope, job=asked.job)
    kinds, actions = Counter[str](), Counter[str]()
    for (kind, action), count in (await (await caller.inbox(others.filter())).tally()).items():
        kinds[kind] += count * (asked.action in ("", action))
        actions[action] += count * (asked.kind in ("", kind))
    values = {"kinds": kinds, "actions": actions, "cursor": cursor, "following": following}
    matching = kinds[asked.kind] if asked.kind else kinds.total()
    return await page(
        request, "inbox/queue.html", cards=found, asked=asked, matching=matching, **values
    )


@router.get("/{request}")
async def request_page(caller: Caller, raw: Request, request: str) -> Response:
    """A notice links here. It only shows the card."""
    caller.require(READERS, "see this page")
    asked = await caller.request(request)
    found = Cards(await _made(caller, [asked]), []) if asked.is_open else Cards([], [asked])
    return await page(raw, "inbox/request.html", asked=asked, cards=found)


@router.get("/{request}/document")
async def request_document(
    caller: Caller, raw: Request, request: str, asked: Annotated[documents.Asked, Depends()]
) -> Response:
    """An approver can read no other file of the job, and none once the request has closed."""
    caller.require(READERS, "see this page")
    [card] = await _made(caller, [await caller.request(request)])
    if not card.asked.is_open or asked.path not in (card.documents or ()):
        raise NotFoundError("No open request has this document.")
    files = await Documents.of(caller.cluster, card.around.workspace)
    return await documents.reply(raw, asked, await files.read(asked.path))
