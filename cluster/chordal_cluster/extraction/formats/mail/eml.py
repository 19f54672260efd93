"""A message in the Internet's format, or a mailbox of them, through the standard library."""

import codecs
import contextlib
import email
import email.policy
import mimetypes
import re
from email.message import EmailMessage
from typing import Any

from chordal_cluster.extraction import formats, markup, plain_text
from chordal_cluster.extraction.formats import html
from chordal_cluster.extraction.formats.mail import headers
from chordal_cluster.extraction.reading import Part, Reading
from chordal_schemas.errors import Unreadable

DEEPEST = 3 * formats.DEEPEST
"""A forwarded message usually adds three levels."""
MOST_PARTS = 1000
SIGNATURES = re.compile(r"application/(x-)?(pgp|pkcs7)-signature")
SEALED = re.compile(r"multipart/encrypted|application/(x-)?pkcs7-mime")
WIDER = {"ascii": None, "iso8859-1": "cp1252", "gb2312": "gb18030", "euc_kr": "cp949"}
"""Mail programs name these charsets, and then use more characters than they have."""


class _Limited(EmailMessage):
    """Stops the parser early, which checks each line against the boundary of every level."""

    depth = 0
    count: list[int]

    def attach(self, payload: Any) -> None:
        payload.depth, payload.count = self.depth + 1, vars(self).setdefault("count", [0])
        payload.count[0] += 1
        if payload.depth > DEEPEST:
            raise formats.NestedTooDeep(
                f"its parts are nested over {DEEPEST} deep. Save the inner messages as files"
            )
        if payload.count[0] > MOST_PARTS:
            raise Unreadable(f"it has over {MOST_PARTS:,} parts. Save its attachments as files")
        super().attach(payload)


def read(content: bytes) -> Reading:
    content = content.removeprefix(codecs.BOM_UTF8).lstrip()
    return _read(email.message_from_bytes(content, _Limited, policy=email.policy.default))


def read_mailbox(content: bytes) -> Reading:
    reading = Reading([])
    messages = filter(bytes.strip, re.split(rb"(?:\A|\n\r?\n)From \S+ .*\n", content))
    for number, message in enumerate(messages, 1):
        formats.add_attachment(reading, f"message {number}.eml", message)
    return reading


def _read(message: Any) -> Reading:
    reading = Reading([body := Part()])
    texts = [headers.written({name: _header(message, name) for name in headers.NAMES})]
    _add(message, texts, reading)
    body.body = markup.tidy("\n\n".join(texts))
    return reading


def _header(message: Any, name: str) -> str:
    """Read as free text, since the parser of addresses drops what it finds malformed."""
    values = (value for key, value in message.raw_items() if key.lower() == name.lower())
    written = (_decoded(each.encode(errors="surrogateescape"), None) for each in values)
    return ", ".join(email.policy.default.header_fetch_parse("Subject", each) for each in written)


def _add(part: Any, texts: list[str], reading: Reading) -> None:
    kind, name = part.get_content_type(), part.get_filename() or ""
    is_attached = part.get_content_disposition() == "attachment"
    if SEALED.fullmatch(kind):
        texts.append(markup.unread("encrypted or sealed message"))
        reading.notes.append("Open the message in a mail program, and save it as PDF.")
    elif kind == "message/rfc822" and part.get("content-transfer-encoding", "").lower() != "base64":
        inner = part.get_payload(0)
        formats.add_read_attachment(reading, name or _header(inner, "Subject"), _read(inner))
    elif kind == "message/rfc822":
        source = codecs.decode(part.get_payload(0).as_bytes(), "base64")
        formats.add_attachment(reading, f"{name.removesuffix('.eml') or 'message'}.eml", source)
    elif kind == "message/delivery-status":
        texts += [each.as_string() for each in part.get_payload()]
    elif part.is_multipart():
        for each in _shown(part.get_payload(), kind):
            _add(each, texts, reading)
    elif kind.startswith(("text/", "multipart/")):
        text = _decoded(part.get_payload(decode=True) or b"", part.get_content_charset())
        if name or is_attached:
            content = text.encode() if part.get_content_charset() else part.get_payload(decode=True)
            formats.add_attachment(reading, name or _name(kind), content)
        else:
            texts.append(html.as_markdown(text) if kind == "text/html" else text)
    elif not SIGNATURES.fullmatch(kind):
        formats.add_attachment(reading, name or _name(kind), part.get_payload(decode=True) or b"")


def _shown(parts: list[Any], kind: str) -> list[Any]:
    """Of a message's two forms people see the HTML, and only it keeps tables and corrections."""
    if kind == "multipart/related":
        page = (
            b"".join(e.get_payload(decode=True) or b"" for e in parts[0].walk()) if parts else b""
        )
        return [each for each in parts if not _is_logo(each, page)]
    if kind != "multipart/alternative":
        return parts
    forms = [
        e for e in parts if e.is_multipart() or e.get_content_type() in ("text/plain", "text/html")
    ]
    filled = [
        e
        for e in forms
        if e.is_multipart() or re.search(rb"(^|>)\s*[^\s<]|<img", e.get_payload(decode=True))
    ]
    best = max(filled, default=None, key=lambda each: each.get_content_subtype() != "plain")
    return [each for each in parts if each is best or each not in forms]


def _is_logo(part: Any, page: bytes) -> bool:
    """The `page` that shows it has a marker for it."""
    name = str(part.get("content-id") or part.get("content-location") or "").strip(" <>")
    is_shown = (
        name and name.encode(errors="replace") in page and part.get_content_maintype() == "image"
    )
    return bool(is_shown) and len(part.get_payload(decode=True) or b"") < headers.LARGEST_LOGO


def _name(kind: str) -> str:
    return f"unnamed{mimetypes.guess_extension(kind) or ''}"


def _decoded(content: bytes, charset: str | None) -> str:
    encoding = None
    with contextlib.suppress(LookupError):
        name = codecs.lookup(charset or "ascii").name
        encoding = WIDER.get(name, name)
    text = content.decode(encoding or plain_text.encoding_of(content), "replace")
    return text.replace("\r\n", "\n").lstrip("\ufeff")
