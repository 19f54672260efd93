"""The zip archive of XML parts that an office file is, checked before anything is unpacked."""

import io
import posixpath
import zipfile
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import MB

Element = Any
MOST_PARTS = 10_000
MOST_RATIO = 200
"""Real documents unpack to 5 to 100 times their size."""
ALWAYS_SAFE_BYTES = 4 * MB
XML_OPTIONS = {"resolve_entities": False, "remove_comments": True, "collect_ids": False}


class Related(NamedTuple):
    kind: str
    """The end of the relationship's type, such as `header`."""
    part: str


class Archive:
    def __init__(self, content: bytes, most_xml_bytes: int) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._parts = {_key(part.filename): part for part in self._zip.infolist()}
        self._parsed: dict[str, Element] = {}
        self._check(len(content), most_xml_bytes)

    def _check(self, size: int, most_xml_bytes: int) -> None:
        parts = self._zip.infolist()
        unpacked = sum(part.file_size for part in parts)
        if len(parts) > MOST_PARTS or unpacked > max(ALWAYS_SAFE_BYTES, size * MOST_RATIO):
            raise Unreadable(
                "it unpacks too far, and may be a zip bomb. If you trust it, export it as PDF"
            )
        # Other methods unpack a whole block at once, however little is asked for.
        if any(p.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for p in parts):
            raise zipfile.BadZipFile
        self._xml = {key for key, part in self._parts.items() if self._is_xml(part)}
        if sum(self._parts[key].file_size for key in self._xml) > most_xml_bytes:
            raise Unreadable(
                f"it is too large: it unpacks to over {most_xml_bytes // MB} MB. Split it"
            )
        # This reads in small pieces, so it safely finds a part that understates its size.
        if self._zip.testzip():
            raise zipfile.BadZipFile

    def _is_xml(self, part: zipfile.ZipInfo) -> bool:
        """Pictures are seldom unpacked, so their size does not count."""
        with self._zip.open(part) as file:
            return file.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"<", b"")

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._parts

    def open(self, name: str) -> Any:
        return self._zip.open(self._parts[_key(name)])

    def read(self, name: str) -> bytes:
        return self._zip.read(self._parts[_key(name)])

    def xml(self, name: str) -> Element:
        """Changes to it reach `repacked`."""
        if (key := _key(name)) not in self._parsed:
            self._parsed[key] = etree.parse(self.open(name), etree.XMLParser(**XML_OPTIONS))
        return self._parsed[key].getroot()

    def related(self, name: str) -> dict[str, Related]:
        """By id, the parts that this one refers to and that the archive has."""
        folder, file = posixpath.split(name)
        listing, found = posixpath.join(folder, "_rels", f"{file}.rels"), {}
        for each in self.xml(listing) if listing in self else []:
            part = posixpath.normpath(posixpath.join("/", folder, unquote(each.get("Target", ""))))
            if part in self and each.get("TargetMode") != "External":
                found[each.get("Id")] = Related(each.get("Type").rpartition("/")[2], part)
        return found

    def parts_of(self, name: str, *kinds: str) -> list[str]:
        return [each.part for each in self.related(name).values() if each.kind in kinds]

    def main_part(self, usual: str) -> str:
        return next(iter(self.parts_of("", "officeDocument")), usual)

    def repacked(self) -> bytes:
        """With its XML as it was changed, and its pictures left empty."""
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for key, part in self._parts.items():
                if key in self._parsed:
                    content = etree.tostring(self._parsed.pop(key), encoding="utf-8")
                else:
                    content = self._zip.read(part) if key in self._xml else b"\0"
                archive.writestr(part.filename.replace("\\", "/"), content)
        return out.getvalue()


def _key(name: str) -> str:
    return name.replace("\\", "/").lstrip("/").lower()


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, name: str, default: str = "") -> str:
    """In any namespace, since the strict forms of Office's formats have their own."""
    pairs = element.items() if element is not None else []
    return str(next((v for key, v in pairs if key.rpartition("}")[2] == name), default))


def reference(element: Element) -> str:
    """The id under which `Archive.related` has the part that this element stands for."""
    return str(next((v for key, v in element.items() if key.endswith("relationships}id")), ""))


def remove(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def is_shown(text: Element) -> bool:
    """It has words, and is not in the form of a drawing that is kept for older programs."""
    return bool(text.text) and next(text.iterancestors("{*}Fallback"), None) is None


def words_in(element: Element) -> str:
    """The text of an Office Open XML element, with a space between paragraphs."""
    pieces = (
        each.text or "" if local_name(each) == "t" else " "
        for each in element.iter("{*}t", "{*}p", "{*}br", "{*}tab")
    )
    return " ".join("".join(pieces).split())
