"""A Word document. See this package's docstring for how anydoc is used."""

import copy
import re

from lxml import etree

from chordal_cluster.extraction import formats, markup
from chordal_cluster.extraction.formats import charts, symbols
from chordal_cluster.extraction.formats.archive import (
    Archive,
    Element,
    attribute,
    is_shown,
    local_name,
    reference,
    remove,
    words_in,
)
from chordal_cluster.extraction.formats.office import blocks
from chordal_cluster.extraction.formats.office.docx_numbering import Numbering, value
from chordal_cluster.extraction.reading import Reading

OFF = ("0", "false", "off")


def read(content: bytes) -> Reading:
    archive = Archive(content, blocks.MOST_XML_BYTES)
    document = _Document(archive)
    expected, notes = document.prepare(), document.notes
    del document  # Its XML takes ten times its size.
    parsed = blocks.Parsed(archive.repacked(), "docx")
    reading = parsed.reading(parsed.text(expected), archive.read)
    reading.notes = list(dict.fromkeys(notes))
    return reading


class _Document:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._main = archive, archive.main_part("word/document.xml")
        self._body = archive.xml(self._main).find("{*}body")
        self._w = self._body.tag.removesuffix("body")
        self.notes: list[str] = []

    def _names(self, kind: str) -> list[str]:
        usual = [name] if (name := f"word/{kind}.xml") in self._archive else []
        return self._archive.parts_of(self._main, kind) or usual

    def _part(self, kind: str) -> Element:
        return next(map(self._archive.xml, self._names(kind)), None)

    def prepare(self) -> list[str]:
        """Returns the texts that a reader of the document sees."""
        numbering, expected = Numbering(self._part("numbering"), self._part("styles")), []
        margins = {kind: self._margins(kind) for kind in ("header", "footer")}
        stories = [self._main, *self._names("footnotes"), *self._names("endnotes")]
        for name in [*stories, *margins["header"], *margins["footer"]]:
            root = self._archive.xml(name)
            self._accept_changes(root)
            self._write_out_characters(root)
            self._write_out_fields(root)
            self._write_out_objects(root, name, keep_pictures=name in stories)
            self._number(root, numbering)
            self._restyle(root)
            expected += [each.text for each in root.iter(f"{self._w}t") if is_shown(each)]
        if (styles := self._part("styles")) is not None:
            self._restyle(styles)
            self._title_as_heading(styles)
        self.notes += [blocks.FOREIGN_NUMBERS] * numbering.is_foreign
        self._body[:0] = self._distinct(margins["header"])
        self._body.extend(self._distinct(margins["footer"]))
        return expected

    def _margins(self, kind: str) -> list[str]:
        """Word keeps those of a first or an even page when it is told not to show them."""
        related, settings, unused = self._archive.related(self._main), self._part("settings"), set()
        for each in self._body.iter(f"{self._w}{kind}Reference"):
            switches = {
                "first": (each.getparent(), "titlePg"),
                "even": (settings, "evenAndOddHeaders"),
            }
            if (switch := switches.get(attribute(each, "type"))) and not _is_on(*switch):
                unused.add(related.get(reference(each), ("", ""))[1])
        numbered = (f"word/{kind}{number}.xml" for number in range(1, 4))
        names = self._names(kind) or [name for name in numbered if name in self._archive]
        return [name for name in names if name not in unused]

    def _distinct(self, names: list[str]) -> list[Element]:
        roots = {words_in(root): root for root in map(self._archive.xml, names)}
        return [copy.deepcopy(block) for root in roots.values() for block in root]

    def _accept_changes(self, root: Element) -> None:
        changes = list(root.iter(*(self._w + tag for tag in ("ins", "del", "moveFrom"))))
        self.notes += [blocks.TRACKED] * bool(changes)
        etree.strip_elements(root, "{*}rPrChange", "{*}pPrChange", f"{self._w}rt")
        for each in (each for each in changes if local_name(each) != "ins"):
            owner = each.getparent()
            if local_name(owner) == "trPr":
                remove(owner.getparent())
            elif local_name(owner) != "rPr":
                remove(each)
            elif local_name(marked := owner.getparent()) == "pPr":
                # Only the paragraph's mark is deleted, and with it its number and style.
                remove(marked)

    def _write_out_characters(self, root: Element) -> None:
        w = self._w
        for each in list(root.iter(f"{w}t")):
            font = attribute(each.getparent().find(f"{w}rPr/{w}rFonts"), "ascii")
            if symbols.is_symbol_font(font):
                each.text = symbols.in_font(each.text or "", font)
        for each in list(root.iter(f"{w}sym")):
            character = chr(int(attribute(each, "char"), 16))
            self._put(each, symbols.in_font(character, attribute(each, "font")))
        for each in list(root.iter(f"{w}noBreakHyphen")):
            self._put(each, "-")
        for each in [*root.iterfind(f".//{w}r/{w}tab"), *root.iter(f"{w}ptab")]:
            self._put(each, blocks.TAB)
        for each in list(root.iter(f"{w}ruby")):
            self._put(each, words_in(each))
        for each in root.xpath("//*[@*[local-name()='dropCap' and .!='none']]/../.."):
            if (rest := each.getnext()) is not None:  # A large first letter has its own paragraph.
                rest[:0] = each.findall(f"{w}r")

    def _write_out_fields(self, root: Element) -> None:
        w = self._w
        comments = {attribute(each, "id"): each for each in _children(self._part("comments"))}
        for each in list(root.iter(f"{w}commentReference")):
            if (said := comments.get(attribute(each, "id"))) is not None:
                self._put(each, f" {markup.comment(words_in(said), attribute(said, 'author'))}")
        for each in list(root.iter(f"{w}ffData")):
            each.getparent().getparent().addprevious(self._run(_chosen(each)))
        for start, code in _fields_with_no_result(root, w):
            start.addprevious(self._run(markup.unread("field", code)))
        for each in root.iterfind(f".//{w}sdtPr/{w}showingPlcHdr"):
            if (field := each.getparent().getparent().find(f".//{w}t")) is not None:
                field.text = f"[Not filled in] {field.text or ''}"
        # anydoc reads no row that a content control holds.
        etree.strip_elements(root, f"{w}sdtPr", f"{w}sdtEndPr")
        etree.strip_tags(root, f"{w}sdt", f"{w}sdtContent", f"{w}customXml")

    def _write_out_objects(self, root: Element, name: str, keep_pictures: bool) -> None:
        w, related = self._w, self._archive.related(name)
        for each in list(root.iter("{*}AlternateContent")):
            if each.find(f"{{*}}Choice//{w}txbxContent") is not None:
                etree.strip_elements(each, "{*}Fallback")  # It would be numbered a second time.
        for each in list(root.iter(f"{w}drawing", f"{w}pict", f"{w}object")):
            if (chart := each.find(".//{*}graphicData/{*}chart")) is not None:
                self._put(each, f"\n{charts.text(self._archive, related, chart, figures=True)}\n")
            elif marker := _marker(each, keep_pictures):
                each.addprevious(self._text(marker))
                if not keep_pictures and each.find(f".//{w}txbxContent") is None:
                    remove(each)
        for each in list(root.iter(f"{w}altChunk")):
            part = related[reference(each)].part
            inner = formats.read_inside(part, self._archive.read(part))
            self.notes += inner.notes
            each.tag, each[:] = f"{w}p", [self._run(inner.text)]

    def _text(self, text: str) -> Element:
        made = etree.Element(f"{self._w}t")
        made.text = text
        made.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        return made

    def _run(self, text: str) -> Element:
        run = etree.Element(f"{self._w}r")
        for number, line in enumerate(text.split("\n")):
            run.extend([*[etree.Element(f"{self._w}br")] * bool(number), self._text(line)])
        return run

    def _put(self, old: Element, text: str) -> None:
        for each in list(self._run(text)):
            old.addprevious(each)
        remove(old)

    def _number(self, root: Element, numbering: Numbering) -> None:
        w = self._w
        for paragraph in root.iter(f"{w}p"):
            if (label := numbering.label(paragraph)) is not None:
                properties = paragraph.find(f"{w}pPr")
                etree.strip_elements(properties, f"{w}numPr")
                none = etree.SubElement(properties, f"{w}numPr")
                etree.SubElement(none, f"{w}numId", {f"{w}val": "0"})
                properties.addnext(self._run(f"{label} "))

    def _restyle(self, root: Element) -> None:
        w = self._w
        etree.strip_elements(root, f"{w}b", f"{w}i")
        for each in list(root.iter(f"{w}position")):
            # Text can also be moved by so many half points. A long text was only being aligned.
            rise, style = attribute(each, "val"), each.getparent()
            least = 2 if rise.startswith("-") and value(style, "sz") else 3
            is_moved = re.fullmatch(rf"-?([{least}-9]|\d\d)", rise)
            if is_moved and 0 < len(words_in(style.getparent())) < 8:
                etree.strip_elements(style, f"{w}vertAlign")
                each.tag = f"{w}vertAlign"
                each.set(f"{w}val", "subscript" if rise[0] == "-" else "superscript")
        for style in {each.getparent() for each in root.iter(f"{w}vertAlign", f"{w}vanish")}:
            is_hidden = _is_on(style, "vanish")
            for tag, place in ("b", "superscript"), ("i", "subscript"):
                is_on = is_hidden or value(style, "vertAlign") == place
                etree.SubElement(style, w + tag, {f"{w}val": str(int(is_on))})

    def _title_as_heading(self, styles: Element) -> None:
        for name in styles.iterfind("{*}style/{*}name"):
            if attribute(name, "val").lower() == "title":
                name.set(f"{self._w}val", "heading 1")


def _is_on(parent: Element, tag: str) -> bool:
    is_there = parent is not None and parent.find(f"{{*}}{tag}") is not None
    return is_there and value(parent, tag) not in OFF


def _children(element: Element) -> list[Element]:
    return [] if element is None else list(element)


def _chosen(field: Element) -> str:
    """The state of a check box or a drop-down list of the older kind."""
    if (box := field.find("{*}checkBox")) is not None:
        is_set = box.find("{*}checked") is not None
        return markup.checkbox(_is_on(box, "checked" if is_set else "default"))
    entries = [attribute(each, "val") for each in field.iterfind("{*}ddList/{*}listEntry")]
    chosen = int(value(field, "ddList/result") or value(field, "ddList/default", "0"))
    return entries[chosen] if 0 <= chosen < len(entries) else ""


def _fields_with_no_result(root: Element, w: str) -> list[tuple[Element, str]]:
    """Word works some out only as it shows them. Each comes with its code, which tells much."""
    found = [(e, attribute(e, "instr")) for e in root.iter(f"{w}fldSimple") if not words_in(e)]
    start, code = None, ""
    for each in root.iter(f"{w}fldChar", f"{w}instrText"):
        kind, code = attribute(each, "fldCharType"), code + (each.text or "")
        found += [(start, code)] if kind == "end" and start is not None else []
        if kind:
            start, code = each.getparent() if kind == "begin" else None, ""
    return [each for each in found if re.match(r"\s*(AUTONUM|LISTNUM|SYMBOL|EQ|MACROB)", each[1])]


def _marker(drawing: Element, keep_pictures: bool) -> str:
    """For what anydoc would pass over in silence."""
    has = {local_name(each) for each in drawing.iter()}
    if words := attribute(drawing.find(".//{*}textpath"), "string"):
        return f" {words} "  # A watermark, or WordArt.
    if "control" in has:
        return markup.unread("form control")
    if has & {"blip", "imagedata"}:
        return markup.unread("picture") if "txbxContent" in has or not keep_pictures else ""
    is_drawn = has & {"custGeom", "wgp", "wpc", "group", "contentPart", "lockedCanvas"}
    return markup.unread("drawing") if is_drawn and "txbxContent" not in has else ""
