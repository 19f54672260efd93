"""Reads a download as any file is read. Of a web page, only the main text is kept."""

import contextlib
import mimetypes
import re
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from chordal_cluster.extraction import formats, reader
from chordal_cluster.extraction.reading import Part, Reading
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
    except Unreadable as why:
        raise InputError(f"The file cannot be read: {why}.") from None
    is_unlabelled = download.kind == "application/octet-stream"
    is_page = is_unlabelled and re.match(r"(?i)\s*<(!doctype )?html", reading.text)
    if reading.is_verbatim and ("html" in download.kind or is_page):
        return Reading([Part(_main_text(reading.text, download.url))])
    return reading


def _main_text(source: str, url: str) -> str:
    import trafilatura

    from chordal_cluster.extraction.formats import html

    page = html.Page(source)
    title = " ".join((page.root.findtext(".//title") or "").split())
    with contextlib.suppress(ValueError):
        page.root.make_links_absolute(url, handle_failures="ignore")
    page.write_out_tables_and_styles()
    body = trafilatura.extract(
        page.root, url=url, output_format="markdown", include_links=True, favor_recall=True
    )
    body = (body or "").replace(r"\~\~", "~~") or html.as_markdown(source)
    return f"Title: {title}\n\n{body}" if title and body else body
