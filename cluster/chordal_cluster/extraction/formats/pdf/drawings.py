"""What is drawn on a page besides its text: pictures, lines, boxes and other shapes."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from chordal_cluster.extraction.formats.pdf import characters
from chordal_cluster.extraction.formats.pdf.characters import Box

MOST_PATHS = 20_000
THICKEST_LINE = 3.1


@dataclass
class Drawings:
    pictures: list[Box] = field(default_factory=list)
    lines: list[Box] = field(default_factory=list)
    """With the sides of the rectangles that have an outline."""
    rectangles: list[Box] = field(default_factory=list)
    opaque: dict[int, Box] = field(default_factory=dict)
    """The rectangles that hide what is under them, by their place in the order of drawing."""
    coloured: list[Box] = field(default_factory=list)
    """The rectangles that are filled with more than a tint."""
    shapes: list[tuple[Box, int]] = field(default_factory=list)
    """Other paths and shadings, each with the number of its pieces."""
    order: dict[int, int] = field(default_factory=dict)
    """The place of each text object, by its address."""
    paths: int = 0


def on(page: Any, angle: int) -> Drawings:
    """With the page turned by `angle`, as its characters are."""
    found, sides = Drawings(), [ctypes.c_float() for _ in range(4)]
    objects = (
        pdfium.FPDFPage_GetObject(page, i) for i in range(pdfium.FPDFPage_CountObjects(page))
    )
    for place, (each, kind, matrix) in enumerate(_flattened(objects, pypdfium2.PdfMatrix())):
        found.paths += (is_path := kind == pdfium.FPDF_PAGEOBJ_PATH)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            found.order[characters.address(each)] = place
        elif not (is_path and found.paths > MOST_PATHS) and pdfium.FPDFPageObj_GetBounds(
            each, *sides
        ):
            box = Box(*matrix.on_rect(*(side.value for side in sides))).turned(angle)
            if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                found.pictures.append(box)
            else:
                _add_path(found, each, box, place)
    return found


def _flattened(objects: Iterator[Any], matrix: Any) -> Iterator[tuple[Any, int, Any]]:
    for each in objects:
        if (kind := pdfium.FPDFPageObj_GetType(each)) != pdfium.FPDF_PAGEOBJ_FORM:
            yield each, kind, matrix
            continue
        pdfium.FPDFPageObj_GetMatrix(each, own := pdfium.FS_MATRIX())
        count = pdfium.FPDFFormObj_CountObjects(each)
        inner = (pdfium.FPDFFormObj_GetObject(each, i) for i in range(count))
        yield from _flattened(inner, pypdfium2.PdfMatrix.from_raw(own).multiply(matrix))


def _add_path(found: Drawings, path: Any, box: Box, place: int) -> None:
    pieces = pdfium.FPDFPath_CountSegments(path)
    # Large type is struck out with a thick line.
    is_level = box.height < box.width / 3 and box.height < (12 if pieces == 2 else 5)
    if is_level or min(box.width, box.height) <= THICKEST_LINE:
        found.lines.append(box)
    elif pieces > 5 or not _is_rectangle(path, pieces):
        found.shapes.append((box, pieces))
    else:
        pdfium.FPDFPath_GetDrawMode(path, fill := ctypes.c_int(), outline := ctypes.c_int())
        pdfium.FPDFPageObj_GetFillColor(path, *(colour := [ctypes.c_uint() for _ in "rgba"]))
        found.rectangles.append(box)
        if outline.value:
            found.lines += [box._replace(right=box.left + 2), box._replace(left=box.right - 2)]
        if fill.value and not pdfium.FPDFPageObj_HasTransparency(path):
            found.opaque[place] = box
        if fill.value and min(each.value for each in colour[:3]) < 215:
            found.coloured.append(box)


def _is_rectangle(path: Any, pieces: int) -> bool:
    x, y, points = ctypes.c_float(), ctypes.c_float(), set()
    for i in range(pieces):
        pdfium.FPDFPathSegment_GetPoint(pdfium.FPDFPath_GetPathSegment(path, i), x, y)
        points.add((round(x.value, 1), round(y.value, 1)))
    return len(points) == 4 and all(len(set(each)) == 2 for each in zip(*points, strict=True))
