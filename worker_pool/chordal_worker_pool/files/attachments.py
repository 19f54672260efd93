"""The images and PDFs that a model is shown as they are: a subtask's files, and tools' results."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from chordal_cluster import event_loops
from chordal_cluster.extraction import reader
from chordal_cluster.extraction.reading import Excerpt, Part
from chordal_cluster.objects import blob_id
from chordal_cluster.steps.tools import Output
from chordal_cluster.store.blobs import keep_blobs
from chordal_cluster.store.lease import Lease
from chordal_schemas.errors import Unreadable
from chordal_schemas.journal import Attachment
from chordal_schemas.size_limits import MB
from chordal_schemas.text import valid_text
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.files.given_files import PDF, GivenFile
from chordal_worker_pool.files.subtask_files import SubtaskFiles

if TYPE_CHECKING:  # It imports the model stack, which a sub-team's worker does not need.
    from chordal_cluster.models.context.conversation import Conversation

Image = tuple[bytes, str]
"""Its content and its media type."""
MOST_BYTES = 20 * MB
MOST_SCANS = 50
"""Of one file. Providers limit a request's images, so a PDF with more is sent whole."""
# For the budget's worst case. Providers scale a picture down to far fewer.
TOKENS_PER_PICTURE = 12_000


class _Made(NamedTuple):
    path: str
    content: bytes
    media_type: str
    most_tokens: int = TOKENS_PER_PICTURE
    optional: bool = False


async def of(lease: Lease, given: Sequence[GivenFile], can_read: bool) -> list[Attachment]:
    """With `can_read`, the agent has tools with which to get the files' text."""

    def made() -> list[_Made]:
        found: list[_Made] = []
        has_text = can_read or any(file.reading and file.reading.has_text for file in given)
        for file in given:
            try:
                found += _of_file(file, can_read, optional=has_text)
            except Unreadable as why:
                raise SubtaskFailed(f"{file.name} cannot be shown to a model: {why}.") from None
            if sum(len(each.content) for each in found) > MOST_BYTES:
                text = f"Its `files` hold more than {MOST_BYTES // MB} MB of images and PDFs."
                raise SubtaskFailed(f"{text} Give it fewer.")
        return found

    return await _kept(lease, await event_loops.in_thread(made)) if given else []


def _of_file(file: GivenFile, can_read: bool, optional: bool) -> list[_Made]:
    if (reading := file.reading) is None:
        return []
    if reading.kind == "image" and file.media_type:
        return [_Made(file.name, *_fitted(file.content(), file.media_type))]
    scans = [part for part in reading.parts if part.picture]
    if file.media_type == PDF and not 0 < len(scans) <= MOST_SCANS:
        tokens = sum(TOKENS_PER_PICTURE + len(part.body.encode()) for part in reading.parts)
        return [_Made(file.name, file.content(), PDF, tokens, optional)]
    if len(scans) > MOST_SCANS and not can_read:
        raise Unreadable(f"it has over {MOST_SCANS} scanned pages. Save it as PDF, or split it")
    shown = _pictures(file.name, file.content(), scans[:MOST_SCANS]) if scans else []
    return [each._replace(optional=optional) for each in shown]


def _pictures(name: str, content: bytes, parts: Sequence[Part]) -> list[_Made]:
    pairs = zip(parts, reader.as_images(content, parts), strict=True)
    return [_Made(", ".join(filter(None, [name, part.where])), *image) for part, image in pairs]


async def _kept(lease: Lease, made: Sequence[_Made]) -> list[Attachment]:
    blobs = [blob_id(each.content) for each in made]
    contents = {blob: each.content for blob, each in zip(blobs, made, strict=True)}
    await keep_blobs(lease, contents, contents.__getitem__)
    return [
        Attachment(
            path=valid_text(each.path),
            blob=blob,
            media_type=each.media_type,
            most_tokens=each.most_tokens,
            optional=each.optional,
        )
        for blob, each in zip(blobs, made, strict=True)
    ]


async def with_pictures(lease: Lease, found: Excerpt) -> Output:
    if not found.pictured:
        return Output(found.text)
    try:
        made = await event_loops.in_thread(_pictures, found.name, found.content, found.pictured)
    except Unreadable as why:
        return Output(f"{found.text}\n[Its images cannot be shown: {why}.]")
    return Output(found.text, await _kept(lease, made))


async def load(files: SubtaskFiles, conversation: "Conversation") -> None:
    """Holds in memory just those that the next prompt has."""
    wanted, held = [each.blob for each in conversation.attachments], conversation.attached
    if missing := [blob for blob in wanted if blob not in held]:
        await files.blobs.fetch(missing)
    conversation.attached = {b: held.get(b) or files.blobs.read(b) for b in wanted}


async def stored(lease: Lease, images: Sequence[Image]) -> list[Attachment]:
    """The images that a tool returned, kept with the job."""

    def fitted(image: Image) -> _Made:
        # The tool has run. If the provider refuses this image, the model is told so.
        with contextlib.suppress(Unreadable):
            image = _fitted(*image)
        return _Made("", *image)

    return await _kept(
        lease, await event_loops.in_thread(lambda: [*dict.fromkeys(map(fitted, images))])
    )


def _fitted(content: bytes, media_type: str) -> Image:
    from chordal_cluster.extraction import images

    return images.fitted(content, media_type)
