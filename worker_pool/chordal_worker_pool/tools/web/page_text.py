"""Reads a download as any file is read. Of a web page, only the main text is kept."""

import mimetypes
import re
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from chordal_cluster.extraction import formats, reader
from chordal_cluster.extraction.reading import Reading
from chordal_schemas.errors import InputError, Unreadable
from chordal_schemas.size_limits import MB
from chordal_worker_pool.tools.web.downloads import MOST_BYTES, Download


def reading_of(download: Download) -> Reading:
    """Blocks."""
    if re.match(r"(image/(?!svg|tiff)|audio/|video/)", download.kind):
        raise InputError(f"This is {download.kind}. Only web pages and documents can be read.")
    ending = PurePosixPath(urlsplit(download.url).path).suffix
    if "html" in download.kind or not ending:
        ending = mimetypes.guess_extension(download.kind) or ""
    name = f"download{ending}"
    if not download.whole and not formats.is_editable(name, download.content):
        raise InputError(f"The file is larger than the limit of {MOST_BYTES // MB} MB.")
    try:
        reading = reader.read(name, download.content, html_as_source=True)
        is_unlabelled = download.kind == "application/octet-stream"
        is_page = is_unlabelled and re.match(r"(?i)\s*<(!doctype )?html", reading.text)
        if reading.is_verbatim and ("html" in download.kind or is_page):
            return reader.main_text(reading.text, download.url)
    except Unreadable as why:
        raise InputError(f"The file cannot be read: {why}.") from None
    return reading
