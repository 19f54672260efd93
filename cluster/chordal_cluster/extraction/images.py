"""Makes an image small enough for every provider, so that a fallback model can take it too."""

import io
import threading
import warnings

from PIL import Image, ImageOps

from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import MB

LONGEST_SIDE = 2000
"""Pixels. It is Anthropic's limit for a request with over 20 images."""
MOST_BYTES = 2_500_000
"""In base64 this is under Groq's 4 MB, and Anthropic's 5 MB."""
MOST_MEMORY = 512 * MB
LONGEST_READ = 65_535
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_one_at_a_time = threading.Lock()


def fitted(content: bytes, media_type: str) -> tuple[bytes, str]:
    """With its true media type. What cannot be read here is left for the provider to judge."""
    with _one_at_a_time, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            with Image.open(io.BytesIO(content), formats=FORMATS) as image:
                is_drawing = image.format in ("PNG", "GIF")
                if max(image.size) > LONGEST_SIDE or len(content) > MOST_BYTES:
                    return encoded(scaled_down(image), is_drawing)
                # A phone's JPEG may be read as MPO, which is a JPEG with more after it.
                return content, f"image/{image.format}".lower().replace("mpo", "jpeg")
        except Image.DecompressionBombError:
            raise Unreadable("it has too many pixels to be resized") from None
        except (OSError, ValueError, SyntaxError):
            return content, media_type


def scaled_down(image: Image.Image) -> Image.Image:
    pixels = image.width * image.height
    image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))  # A JPEG can be decoded at a smaller size.
    # These decoders hold the whole image more than once.
    working = 12 if image.format == "WEBP" else 6 if image.info.get("progressive") else 0
    each = 1 if image.mode in ("1", "L", "P") else 4
    memory = pixels * working + image.width * image.height * each
    if memory > MOST_MEMORY or max(image.size) > LONGEST_READ:
        raise Image.DecompressionBombError
    # Strip by strip, since to convert the whole would take as much memory again.
    factor = max(max(image.size) // LONGEST_SIDE, 1)
    small = Image.new("RGB", (-(-image.width // factor), -(-image.height // factor)), "white")
    rows = factor * (64 // factor)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if strip.mode.startswith("I"):  # 16 bits, which a conversion would clip.
            strip = strip.point(lambda value: value / 256)
        strip = strip.convert("RGBA").reduce(factor)
        small.paste(strip, (0, top // factor), strip)
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    small.info["exif"] = image.getexif().tobytes()
    return ImageOps.exif_transpose(small)


def encoded(image: Image.Image, prefer_png: bool) -> tuple[bytes, str]:
    """PNG keeps a screenshot's text sharp."""
    kind = "png" if prefer_png else "jpeg"
    while True:
        image.save(written := io.BytesIO(), kind, quality=85)
        if written.tell() <= MOST_BYTES:
            return written.getvalue(), f"image/{kind}"
        if kind == "jpeg":
            image.thumbnail((max(image.size) * 3 // 4,) * 2)
        kind = "jpeg"
