"""The images and PDFs that a model is shown as they are: a subtask's files, and tools' results."""

import contextlib
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from chordal_cluster import event_loops
from chordal_cluster.extraction import pdf
from chordal_cluster.store.blobs import blob_id, keep_blobs
from chordal_cluster.store.lease import Lease
from chordal_cluster.workspace import tree
from chordal_schemas.errors import Unreadable
from chordal_schemas.journal import Attachment
from chordal_schemas.size_limits import MB
from chordal_schemas.text import valid_text
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.files.subtask_files import SubtaskFiles

if TYPE_CHECKING:  # It imports the model stack, which a sub-team's worker does not need.
    from chordal_cluster.models.context.conversation import Conversation

Image = tuple[bytes, str]
"""Its content and its media type."""
PDF = "application/pdf"
MEDIA_TYPES = {".pdf": PDF, ".jpg": "image/jpeg"}
MEDIA_TYPES |= {f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp")}
MOST_BYTES = 20 * MB
# For the budget's worst case. Providers scale a picture down to far fewer.
TOKENS_PER_PICTURE = 12_000


def kind_of(path: str) -> str | None:
    return MEDIA_TYPES.get(PurePosixPath(path).suffix.lower())


async def of(files: SubtaskFiles) -> list[Attachment]:
    kinds = {path: kind_of(path) for path, file in files.start.items() if file.mode != tree.LINK}
    chosen = {path: (files.start[path].blob, kind) for path, kind in sorted(kinds.items()) if kind}
    await files.blobs.fetch(blob for blob, _ in chosen.values())
    sizes: list[int] = []
    resized: dict[str, bytes] = {}

    def attach(path: str, original: str, kind: str) -> Attachment:
        content = files.blobs.read(original)
        if kind != PDF:
            content, kind = _fitted(content, kind, path)
        sizes.append(len(content))
        if sum(sizes) > MOST_BYTES:
            text = f"Its `files` hold more than {MOST_BYTES // MB} MB of images and PDFs."
            raise SubtaskFailed(f"{text} Give it fewer.")
        if (blob := blob_id(content)) != original:
            resized[blob] = content
        pages = _pages(content, path) if kind == PDF else [""]
        tokens = sum(TOKENS_PER_PICTURE + len(page.encode()) for page in pages)
        return Attachment(path=valid_text(path), blob=blob, media_type=kind, most_tokens=tokens)

    attached = await event_loops.in_thread(lambda: [attach(p, *each) for p, each in chosen.items()])
    await keep_blobs(files.lease, resized, resized.__getitem__)
    return attached


async def load(files: SubtaskFiles, conversation: "Conversation") -> None:
    """Holds in memory just those that the next prompt has."""
    wanted, held = [each.blob for each in conversation.attachments], conversation.attached
    if missing := [blob for blob in wanted if blob not in held]:
        await files.blobs.fetch(missing)
    conversation.attached = {b: held.get(b) or files.blobs.read(b) for b in wanted}


async def stored(lease: Lease, images: Sequence[Image]) -> list[Attachment]:
    """The images that a tool returned, kept with the job."""

    def fitted(image: Image) -> tuple[bytes, str]:
        # The tool has run. If the provider refuses this image, the model is told so.
        with contextlib.suppress(SubtaskFailed):
            return _fitted(*image, "")
        return image

    small = await event_loops.in_thread(lambda: [*map(fitted, images)])
    contents = {blob_id(content): (content, kind) for content, kind in small}
    await keep_blobs(lease, contents, lambda blob: contents[blob][0])
    return [
        Attachment(path="", blob=blob, media_type=kind, most_tokens=TOKENS_PER_PICTURE)
        for blob, (_, kind) in contents.items()
    ]


def _fitted(content: bytes, kind: str, path: str) -> tuple[bytes, str]:
    from chordal_worker_pool.files import images

    try:
        return images.fitted(content, kind)
    except Unreadable as why:
        raise SubtaskFailed(f"{path} cannot be shown to a model: {why}.") from None


def _pages(content: bytes, path: str) -> list[str]:
    try:
        return list(pdf.pages(content))
    except Unreadable as why:
        raise SubtaskFailed(f"{path} cannot be read as a PDF: {why}.") from None
