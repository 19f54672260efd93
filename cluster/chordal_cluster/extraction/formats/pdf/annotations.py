"""What people add to a PDF's page: a form's values, typed text, comments and strike-outs."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pypdfium2.raw as pdfium

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats.pdf.characters import Box

HIDDEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
DRAWN = {pdfium.FPDF_ANNOT_STAMP: "stamp", pdfium.FPDF_ANNOT_INK: "handwritten mark"}
SILENT = (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP)


@dataclass
class Annotations:
    placed: list[tuple[Box, str, str]] = field(default_factory=list)
    """Each text, with the name of its field if that says anything."""
    strikes: list[Box] = field(default_factory=list)
    below: list[str] = field(default_factory=list)
    files: list[tuple[str, bytes]] = field(default_factory=list)


def on(page: Any, form: Any) -> Annotations:
    found = Annotations()
    for i in range(pdfium.FPDFPage_GetAnnotCount(page)):
        each = pdfium.FPDFPage_GetAnnot(page, i)
        if each and not pdfium.FPDFAnnot_GetFlags(each) & HIDDEN:
            _add(found, each, form)
        pdfium.FPDFPage_CloseAnnot(each)
    return found


def _add(found: Annotations, annotation: Any, form: Any) -> None:
    kind, words = pdfium.FPDFAnnot_GetSubtype(annotation), _entry(annotation, b"Contents")
    pdfium.FPDFAnnot_GetRect(annotation, sides := pdfium.FS_RECTF())
    (left, right), (bottom, top) = (
        sorted([sides.left, sides.right]),
        sorted([sides.bottom, sides.top]),
    )
    box = Box(left, bottom, right, top)
    if kind == pdfium.FPDF_ANNOT_WIDGET:
        found.placed.append((box, *_field(annotation, form)))
    elif kind == pdfium.FPDF_ANNOT_FREETEXT:
        found.placed.append((box, words, ""))
    elif kind in DRAWN:
        found.below.append(markup.unread(DRAWN[kind], words or _entry(annotation, b"Subj")))
    elif kind == pdfium.FPDF_ANNOT_FILEATTACHMENT:
        found.files.append(attached(pdfium.FPDFAnnot_GetFileAttachment(annotation)))
    elif kind not in SILENT:
        if kind == pdfium.FPDF_ANNOT_STRIKEOUT:
            found.strikes += list(_lines(annotation)) or [box]
        found.below += [markup.comment(words, _entry(annotation, b"T"))] if words.strip() else []


def _lines(annotation: Any) -> Iterator[Box]:
    for i in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
        pdfium.FPDFAnnot_GetAttachmentPoints(annotation, i, at := pdfium.FS_QUADPOINTSF())
        xs, ys = (at.x1, at.x2, at.x3, at.x4), (at.y1, at.y2, at.y3, at.y4)
        yield Box(min(xs), min(ys), max(xs), max(ys))


def _field(widget: Any, form: Any) -> tuple[str, str]:
    """Its value as shown, and its name. A widget may stand outside any form."""
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind < 0:
        is_box, state = bool(_entry(widget, b"AS")), _entry(widget, b"AS") != "Off"
        return markup.checkbox(state) if is_box else _entry(widget, b"V"), _entry(widget, b"T")
    name = _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    name = name or _string(pdfium.FPDFAnnot_GetFormFieldName, form, widget).rpartition(".")[2]
    if kind in (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON):
        return markup.checkbox(bool(pdfium.FPDFAnnot_IsChecked(form, widget))), ""
    if kind == pdfium.FPDF_FORMFIELD_SIGNATURE:
        return markup.unread("signature") * bool(pdfium.FPDFAnnot_HasKey(widget, b"V")), ""
    chosen = [
        _string(pdfium.FPDFAnnot_GetOptionLabel, form, widget, i)
        for i in range(pdfium.FPDFAnnot_GetOptionCount(form, widget))
        if pdfium.FPDFAnnot_IsOptionSelected(form, widget, i)
    ]
    return ", ".join(chosen) or _string(pdfium.FPDFAnnot_GetFormFieldValue, form, widget), name


def attached(file: Any) -> tuple[str, bytes]:
    size = ctypes.c_ulong()
    pdfium.FPDFAttachment_GetFile(file, None, 0, size)
    content = ctypes.create_string_buffer(size.value)
    pdfium.FPDFAttachment_GetFile(file, content, size.value, size)
    return _string(pdfium.FPDFAttachment_GetName, file), content.raw


def _entry(annotation: Any, key: bytes) -> str:
    return _string(pdfium.FPDFAnnot_GetStringValue, annotation, key)


def _string(function: Callable[..., int], *arguments: object) -> str:
    """PDFium is asked once for the size, and once for the text."""
    buffer = ctypes.create_string_buffer(size := function(*arguments, None, 0))
    function(*arguments, ctypes.cast(buffer, pdfium.FPDF_WIDESTRING), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
