"""A message that Outlook saved: an OLE file with a stream for each property (MS-OXMSG)."""

import codecs
import contextlib
import datetime
import io
import struct
from typing import Any

import compressed_rtf
import olefile

from chordal_cluster.extraction import formats, markup, plain_text
from chordal_cluster.extraction.formats import html
from chordal_cluster.extraction.formats.mail import eml, headers
from chordal_cluster.extraction.formats.office import rtf
from chordal_cluster.extraction.reading import Part, Reading

CLASS, SUBJECT, SENT, RECEIVED = 0x001A, 0x0037, 0x0039, 0x0E06
SENDER_NAME, SENDER_ADDRESSES = 0x0C1A, (0x5D01, 0x0C1F)
NAME, ADDRESSES, ROLE = 0x3001, (0x39FE, 0x3003), 0x0C15
BODY, RTF, HTML = 0x1000, 0x1009, 0x1013
ATTACHED, FILE_NAMES, CONTENT_ID = 0x3701, (0x3707, 0x3704, NAME), 0x3712
USE, IN_BODY = 0x3714, 4
CODE_PAGES = (0x3FFD, 0x3FDE)
START, END = 0x0060, 0x0061
ROLES = {1: "To", 2: "Cc", 3: "Bcc"}
FIRST_TIME = datetime.datetime(1601, 1, 1, tzinfo=datetime.UTC)


class _Properties:
    def __init__(
        self, file: Any, entry: Any, path: list[str], header: int, encoding: str = ""
    ) -> None:
        """`header` is how many bytes come before the list of its numbers and times."""
        self._file, self._path = file, path
        self.entries = {each.name.lower(): each for each in entry.kids}
        listing = self._stream("__properties_version1.0")[header:]
        records = struct.iter_unpack("<2xH4xQ", listing[: len(listing) // 16 * 16])
        self._numbers: dict[int, int] = dict(records)
        self.encoding = encoding or next(filter(None, map(self.code_page, CODE_PAGES)), "")

    def _stream(self, name: str) -> bytes:
        return self._file.openstream([*self._path, name]).read() if name in self.entries else b""

    def number(self, name: int) -> int:
        return self._numbers.get(name, 0) & 0xFFFFFFFF

    def time(self, name: int) -> str:
        since = datetime.timedelta(microseconds=self._numbers.get(name, 0) // 10)
        return f"{FIRST_TIME + since:%Y-%m-%d %H:%M} UTC" if 0 < since.days < 500_000 else ""

    def code_page(self, name: int) -> str:
        with contextlib.suppress(LookupError):
            return codecs.lookup(f"cp{self.number(name)}").name
        return ""

    def binary(self, name: int) -> bytes:
        return self._stream(f"__substg1.0_{name:04x}0102")

    def text(self, *names: int) -> str:
        """The first of these that it has."""
        for name in names:
            if wide := self._stream(f"__substg1.0_{name:04x}001f"):
                return wide.decode("utf-16-le", "replace").rstrip("\0")
            if narrow := self._stream(f"__substg1.0_{name:04x}001e").rstrip(b"\0"):
                is_known = self.encoding not in ("", "utf-8")
                return plain_text.decode(narrow, self.encoding if is_known else None) or ""
        return ""

    def inside(self, start: str, header: int = 8) -> list["_Properties"]:
        return [
            _Properties(self._file, entry, [*self._path, name], header, self.encoding)
            for name, entry in sorted(self.entries.items())
            if name.startswith(start)
        ]


def read(content: bytes) -> Reading:
    with olefile.OleFileIO(io.BytesIO(content)) as file:
        return _read(_Properties(file, file.root, [], 32), 0)


def _read(message: _Properties, depth: int) -> Reading:
    formats.check_depth(depth)
    reading = _body(message)
    text = f"{headers.written(_headers(message))}\n\n{reading.parts[0].body}"
    reading.parts[0].body = markup.tidy(text)
    kind = message.text(CLASS)
    if not kind.lower().startswith(("ipm.note", "report.", "ipm.post")) and kind:
        reading.notes.append(
            f"It is an Outlook item of the kind {kind}, whose own fields, such as a place or a "
            "phone number, are not read. Print it as PDF."
        )
    for each in message.inside("__attach_version1.0_"):
        name, content = each.text(*FILE_NAMES) or "unnamed", each.binary(ATTACHED)
        if inner := each.inside(f"__substg1.0_{ATTACHED:04x}000d", header=24):
            is_mail = any(entry.startswith("__substg") for entry in inner[0].entries)
            found = _read(inner[0], depth + 1) if is_mail else _unread("embedded object")
            formats.add_read_attachment(reading, name, found)
        elif "multipartsigned" in kind.lower():  # The whole message, with its attachments.
            formats.add_read_attachment(reading, "signed message", eml.read(content))
        elif not content:
            formats.add_read_attachment(reading, name, _unread("linked file"))
        elif not _is_logo(each, content):
            formats.add_attachment(reading, name, content)
    return reading


def _is_logo(attachment: _Properties, content: bytes) -> bool:
    is_small = len(content) < headers.LARGEST_LOGO and formats.IMAGE_START.match(content)
    return bool(is_small and attachment.text(CONTENT_ID) and attachment.number(USE) & IN_BODY)


def _unread(what: str) -> Reading:
    return Reading([Part(markup.unread(what))])


def _headers(message: _Properties) -> dict[str, str]:
    found = {
        "From": _person(message, SENDER_NAME, SENDER_ADDRESSES),
        "Date": message.time(SENT) or message.time(RECEIVED),
        "Subject": message.text(SUBJECT),
        "When": " to ".join(filter(None, map(message.time, (START, END)))),
    }
    people: dict[str, list[str]] = {}
    for each in message.inside("__recip_version1.0_"):
        role = ROLES.get(each.number(ROLE) & 3, "To")
        people.setdefault(role, []).append(_person(each, NAME, ADDRESSES))
    return found | {role: ", ".join(names) for role, names in people.items()}


def _person(owner: _Properties, name: int, addresses: tuple[int, ...]) -> str:
    """An address inside Exchange means nothing to a reader."""
    address = next((each for each in map(owner.text, addresses) if "@" in each), "")
    shown = owner.text(name).strip("'")
    return f"{shown} <{address}>" if address and shown not in ("", address) else shown or address


def _body(message: _Properties) -> Reading:
    """Its plain text has lost the tables and the corrections, so it is the last choice."""
    page = message.text(HTML)
    if content := message.binary(HTML).rstrip(b"\0"):
        page = plain_text.decode(content, message.code_page(CODE_PAGES[1]) or None) or ""
    if not page and (packed := message.binary(RTF)):
        rich = compressed_rtf.decompress(packed)
        page = rtf.html_in(rich) or ""
        if not page and b"\\fromtext" not in rich[:200]:
            return formats.read("RTF document", rich)
    return Reading([Part(html.as_markdown(page) if page else message.text(BODY))])
