import io
import struct
import zlib

import pytest
from PIL import Image

from chordal_cluster.extraction import images
from chordal_schemas.errors import Unreadable


def saved(image, kind, **how):
    image.save(written := io.BytesIO(), kind, **how)
    return written.getvalue()


def fitted(content):
    return Image.open(io.BytesIO(images.fitted(content, "image/png")[0]))


def test_a_small_image_is_left_as_it_is():
    content = saved(Image.new("RGBA", (2000, 10)), "webp")
    assert images.fitted(content, "image/png") == (content, "image/webp")


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "grey"),
    [
        ("RGBA", (0, 0, 0, 0), "png", 255),
        ("I;16", 128 * 256, "png", 128),
        ("1", 1, "png", 255),
        ("P", (90, 90, 90), "gif", 90),
        ("CMYK", (0, 0, 0, 255), "jpeg", 0),
        ("RGB", (90, 90, 90), "webp", 90),
    ],
)
def test_a_resized_image_looks_the_same(mode, colour, kind, grey):
    small = fitted(saved(Image.new(mode, (4500, 900), colour), kind))
    assert small.size == (2000, 400)
    assert small.convert("L").getextrema() == pytest.approx((grey, grey), abs=3)


def test_a_phones_photo_stays_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert fitted(saved(Image.new("RGB", (4000, 400)), "jpeg", exif=exif)).size == (200, 2000)


@pytest.mark.parametrize("size", [(13_000, 13_000), (100_000, 100_000), (100_000_000, 1)])
def test_an_image_that_would_fill_the_memory_is_not_decoded(size):
    tiny = saved(Image.new("RGB", (1, 1)), "png")
    header = b"IHDR" + struct.pack(">II", *size) + tiny[24:29]
    with pytest.raises(Unreadable, match="too many pixels"):
        fitted(tiny[:12] + header + struct.pack(">I", zlib.crc32(header)) + tiny[33:])
