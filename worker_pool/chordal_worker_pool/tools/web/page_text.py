"""The readable text of a download: HTML as Markdown, a PDF's text, or text as it is."""

import contextlib
import io
import re
import time

from chordal_schemas.errors import InputError
from chordal_schemas.size_limits import MB
from chordal_worker_pool.tools.web.downloads import MOST_BYTES, SECONDS, Download


def text_of(download: Download) -> str:
    """Blocks, and imports each reader when it is first needed."""
    if download.content.startswith(b"%PDF-"):
        return _pdf(download)
    text = _decoded(download)
    if "\0" in text or re.match(r"(image/(?!svg)|audio/|video/)", download.kind):
        raise InputError(f"This is {download.kind}. Only web pages, text and PDFs can be read.")
    unlabelled = download.kind == "application/octet-stream"
    if "html" in download.kind or (unlabelled and re.match(r"(?i)\s*<(!doctype )?html", text)):
        return _html(text, download.url)
    return text


def _decoded(download: Download) -> str:
    declared = re.search(rb"""(?i)<meta[^>]+charset=["']?([\w-]+)""", download.content[:4096])
    for charset in (download.charset, declared and declared[1].decode(), "utf-8"):
        if charset:
            # Browsers read Latin-1 as Windows-1252, and pages rely on it.
            charset = "cp1252" if charset.lower() == "iso-8859-1" else charset
            with contextlib.suppress(LookupError, UnicodeError):
                errors = "strict" if download.whole else "replace"
                return download.content.decode(charset, errors).removeprefix("\ufeff")
    from trafilatura.utils import decode_file

    return decode_file(download.content)


def _html(html: str, url: str) -> str:
    import trafilatura

    tree = trafilatura.load_html(html)
    if tree is None:
        return html
    title = " ".join((tree.findtext(".//title") or "").split())
    with contextlib.suppress(ValueError):
        tree.make_links_absolute(url, handle_failures="ignore")
    body = trafilatura.extract(
        tree, url=url, output_format="markdown", include_links=True, favor_recall=True
    )
    body = body or trafilatura.html2txt(html)
    return f"Title: {title}\n\n{body}" if title and body else body


def _pdf(download: Download) -> str:
    import pypdf

    if not download.whole:
        raise InputError(f"The PDF is larger than the limit of {MOST_BYTES // MB} MB.")
    deadline = time.monotonic() + SECONDS
    parts = []
    try:
        for number, page in enumerate(pypdf.PdfReader(io.BytesIO(download.content)).pages, 1):
            if time.monotonic() > deadline:
                parts.append(f"[Cut: the pages from {number} on took too long to read.]")
                break
            if text := page.extract_text().strip():
                parts.append(f"[Page {number}]\n{text}")
    except Exception as error:  # A damaged file makes pypdf raise errors of every kind.
        raise InputError(f"The PDF cannot be read: {error}") from None
    return "\n\n".join(parts)
