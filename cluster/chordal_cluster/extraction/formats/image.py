"""A photo or a scan. It has no text, but a model can be shown it."""

import io

from PIL import Image

from chordal_cluster.extraction import images, markup
from chordal_cluster.extraction.reading import SCAN, Part, Picture, Reading


def read(content: bytes) -> Reading:
    if not _is_tiff(content):
        return Reading([Part(markup.unread("image"), picture=Picture())], kind="image")
    with Image.open(io.BytesIO(content), formats=["TIFF"]) as image:
        pages = range(1, getattr(image, "n_frames", 1) + 1)
    parts = [Part(markup.unread(SCAN), page=page, picture=Picture(page)) for page in pages]
    return Reading(parts)


def as_image(content: bytes, page: int) -> tuple[bytes, str]:
    if not _is_tiff(content):
        with Image.open(io.BytesIO(content), formats=images.FORMATS) as image:
            return images.fitted(content, Image.MIME[image.format or ""])
    with Image.open(io.BytesIO(content), formats=["TIFF"]) as image:
        image.seek(page - 1)
        return images.encoded(images.scaled_down(image), prefer_png=image.mode == "1")


def _is_tiff(content: bytes) -> bool:
    return content.startswith((b"II", b"MM"))
