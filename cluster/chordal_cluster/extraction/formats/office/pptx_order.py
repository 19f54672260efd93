"""Puts a slide's shapes in the order of reading. The file has them in the order of their making."""

from typing import NamedTuple

from lxml import etree

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats.archive import Element, attribute, local_name, words_in

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
LEVEL = 120_000
"""Boxes whose tops are within this, a third of a centimetre, stand in one row."""


class Place(NamedTuple):
    top: int
    left: int
    width: int
    height: int


def place(shape: Element) -> Place | None:
    """Null for a placeholder that stands where its layout has it."""
    frame = (
        shape.find("{*}xfrm") if local_name(shape) == "graphicFrame" else shape.find("*/{*}xfrm")
    )
    if (
        frame is None
        or (at := frame.find("{*}off")) is None
        or (size := frame.find("{*}ext")) is None
    ):
        return None
    return Place(
        *(int(float(e)) for e in (at.get("y"), at.get("x"), size.get("cx"), size.get("cy")))
    )


def arrange(group: Element) -> None:
    """Text boxes that stand side by side become a table's row, so that each keeps its column."""
    for each in group.iterfind("{*}grpSp"):
        arrange(each)
    titles = [each for each in group if "itle" in attribute(each.find("*/*/{*}ph"), "type")]
    places = {
        e: at for e in group if e not in titles and local_name(e) != "grpSpPr" and (at := place(e))
    }
    rows: list[list[Element]] = []
    for each in sorted(places, key=places.__getitem__):
        if not rows or places[each].top - places[rows[-1][0]].top >= LEVEL:
            rows.append([])
        rows[-1].append(each)
    boxes = [sorted(filter(_is_text_box, row), key=lambda e: places[e].left) for row in rows]
    columns = [places[each].left for each in max(boxes, key=len, default=[])]
    table = None
    for row, own in zip(rows, boxes, strict=True):
        if len(own) > 1:
            table = _new_table(group) if table is None else table
            _add_row(table, {each: places[each].left for each in own}, columns)
        rest = sorted(
            (each for each in row if each.getparent() is group), key=lambda e: places[e].left
        )
        group.extend(rest)
        table = None if len(own) < 2 and any(map(words_in, rest)) else table
    group[:0] = sorted(
        titles, key=lambda each: attribute(each.find("*/*/{*}ph"), "type") == "subTitle"
    )


def _is_text_box(shape: Element) -> bool:
    is_free = local_name(shape) == "sp" and shape.find("*/*/{*}ph") is None
    return is_free and bool(words := words_in(shape)) and not markup.UNREAD.match(words)


def _new_table(group: Element) -> Element:
    frame = etree.SubElement(group, group.tag.replace(local_name(group), "graphicFrame"))
    return etree.SubElement(frame, f"{DRAWING}tbl")


def _add_row(table: Element, lefts: dict[Element, int], columns: list[int]) -> None:
    row = etree.SubElement(table, f"{DRAWING}tr")
    cells = [
        etree.SubElement(etree.SubElement(row, f"{DRAWING}tc"), f"{DRAWING}txBody") for _ in columns
    ]
    for shape, left in lefts.items():
        nearest = min(range(len(columns)), key=lambda i: abs(columns[i] - left))
        cells[nearest].extend(shape.iterfind("{*}txBody/{*}p"))
        shape.getparent().remove(shape)
