"""What OpenDocument's texts and spreadsheets share: styles, comments and encryption."""

from collections.abc import Iterator
from typing import NamedTuple

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats.archive import Archive, Element, attribute, local_name
from chordal_cluster.extraction.formats.containers import LOCKED
from chordal_schemas.errors import Unreadable

MANIFEST = "META-INF/manifest.xml"


class Style(NamedTuple):
    is_raised: bool = False
    is_lowered: bool = False
    is_struck: bool = False


def opened(content: bytes, most_xml_bytes: int) -> Archive:
    archive = Archive(content, most_xml_bytes)
    if MANIFEST in archive and archive.xml(MANIFEST).find(".//{*}encryption-data") is not None:
        raise Unreadable(LOCKED)
    return archive


def style_of(properties: Element) -> Style:
    """`properties` is a style's text-properties."""
    place = (attribute(properties, "text-position") or "0").split()[0]
    rise = {"super": 1, "sub": -1}.get(place) or float(place.rstrip("%"))
    said = {attribute(properties, f"text-line-through-{each}") for each in ("style", "type")}
    return Style(rise > 0, rise < 0, "none" not in said and said != {""})


def text_of(parent: Element, styles: dict[str, Style]) -> str:
    """Of its own paragraphs, a line for each."""
    return "\n".join(markup.joined(_pieces(each, styles)) for each in parent.iterfind("{*}p"))


def _pieces(element: Element, styles: dict[str, Style]) -> Iterator[str]:
    yield element.text or ""
    for each in element:
        if (spacer := {"s": " ", "tab": "\t", "line-break": "\n"}.get(local_name(each))) is None:
            style = styles.get(attribute(each, "style-name"), Style())
            yield markup.styled("".join(_pieces(each, styles)), *style)
        yield (spacer or "") + (each.tail or "")


def words_in(element: Element) -> str:
    """Of all its paragraphs, on one line and with no styles."""
    return " ".join("".join(each.itertext()) for each in element.iter("{*}p")).strip()


def comment(annotation: Element) -> str:
    return markup.comment(words_in(annotation), annotation.findtext("{*}creator") or "")


def object_marker(archive: Archive, element: Element) -> str:
    """For an `object` or `object-ole`. Empty for a formula."""
    part = f"{attribute(element, 'href').removeprefix('./').rstrip('/')}/content.xml"
    root = archive.xml(part) if part in archive else element
    if next(root.iter("{*}math"), None) is not None:
        return ""
    if next(root.iter("{*}chart"), None) is None:
        return markup.unread("embedded object")
    return markup.unread("chart", root.findtext(".//{*}chart/{*}title/{*}p") or "")
