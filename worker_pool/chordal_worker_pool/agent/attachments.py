"""The images and PDFs among a subtask's `files`, which its model is shown as they are."""

from pathlib import PurePosixPath

from chordal_cluster import event_loops
from chordal_cluster.extraction import pdf
from chordal_cluster.workspace import tree
from chordal_schemas.errors import Unreadable
from chordal_schemas.journal import Attachment
from chordal_schemas.size_limits import MB, valid_text
from chordal_worker_pool.files.subtask_files import SubtaskFiles
from chordal_worker_pool.worker import SubtaskFailed

PDF = "application/pdf"
MEDIA_TYPES = {".pdf": PDF, ".jpg": "image/jpeg"}
MEDIA_TYPES |= {f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp")}
MOST_BYTES = 20 * MB
# For the budget's worst case. Providers scale a picture down to far fewer.
TOKENS_PER_PICTURE = 12_000


def kind_of(path: str) -> str | None:
    return MEDIA_TYPES.get(PurePosixPath(path).suffix.lower())


async def of(task_files: SubtaskFiles) -> list[Attachment]:
    kinds = {
        path: kind_of(path) for path, file in task_files.start.items() if file.mode != tree.LINK
    }
    chosen = {
        path: (task_files.start[path].blob, kind) for path, kind in sorted(kinds.items()) if kind
    }
    await task_files.blob_cache.fetch(task_files.blobs, (blob for blob, _ in chosen.values()))
    if (
        sum(task_files.blob_cache.path(blob).stat().st_size for blob, _ in chosen.values())
        > MOST_BYTES
    ):
        raise SubtaskFailed(
            f"Its `files` hold more than {MOST_BYTES // MB} MB of images and PDFs. Give it fewer."
        )

    def attach(path: str, blob: str, kind: str) -> Attachment:
        pages = _pages(task_files.blob_cache.read(blob), path) if kind == PDF else [""]
        most = sum(TOKENS_PER_PICTURE + len(page.encode()) for page in pages)
        return Attachment(path=valid_text(path), blob=blob, media_type=kind, most_tokens=most)

    return await event_loops.in_thread(
        lambda: [attach(path, *each) for path, each in chosen.items()]
    )


def _pages(content: bytes, path: str) -> list[str]:
    try:
        return list(pdf.pages(content))
    except Unreadable as why:
        raise SubtaskFailed(f"{path} cannot be read as a PDF: {why}.") from None
