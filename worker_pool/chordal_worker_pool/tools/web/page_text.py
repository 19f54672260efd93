"""The readable text of a download: HTML as Markdown, a PDF's text, or text as it is."""

import contextlib
import re
import time

from chordal_cluster.extraction import pdf, plain_text
from chordal_schemas.errors import InputError, Unreadable
from chordal_schemas.size_limits import MB
from chordal_worker_pool.tools.web.downloads import MOST_BYTES, SECONDS, Download


def text_of(download: Download) -> str:
    """Blocks, and imports each reader when it is first needed."""
    if pdf.is_pdf(download.content):
        return _pdf(download)
    # The web has every encoding, and a page often names its own.
    text = plain_text.decode(download.content, among=None)
    if text is None or re.match(r"(image/(?!svg)|audio/|video/)", download.kind):
        raise InputError(f"This is {download.kind}. Only web pages, text and PDFs can be read.")
    unlabelled = download.kind == "application/octet-stream"
    if "html" in download.kind or (unlabelled and re.match(r"(?i)\s*<(!doctype )?html", text)):
        return _html(text, download.url)
    return text


def _html(html: str, url: str) -> str:
    import trafilatura

    if (tree := trafilatura.load_html(html)) is None:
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
    if not download.whole:
        raise InputError(f"The PDF is larger than the limit of {MOST_BYTES // MB} MB.")
    deadline = time.monotonic() + SECONDS
    parts = []
    try:
        with contextlib.closing(pdf.pages(download.content)) as pages:
            for number, text in enumerate(pages, 1):
                if time.monotonic() > deadline:
                    parts.append(f"[Cut: the pages from {number} on took too long to read.]")
                    break
                if text := text.replace("\r\n", "\n").strip():
                    parts.append(f"[Page {number}]\n{text}")
    except Unreadable as error:
        raise InputError(f"The PDF cannot be read: {error}") from None
    return "\n\n".join(parts)
