"""An OpenDocument text. See this package's docstring for how anydoc is used."""

from lxml import etree

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import open_document, symbols
from chordal_cluster.extraction.formats.archive import Archive, Element, attribute, local_name
from chordal_cluster.extraction.formats.office import blocks
from chordal_cluster.extraction.formats.office.odt_numbering import Numbering
from chordal_cluster.extraction.reading import Reading

TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
DRAWING = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
FONT = "{urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0}font-"


def read(content: bytes) -> Reading:
    archive = open_document.opened(content, blocks.MOST_XML_BYTES)
    body = archive.xml("content.xml").find("{*}body/{*}text")
    is_tracked = body.find("{*}tracked-changes/*") is not None
    roots = [archive.xml(name) for name in ("styles.xml", "content.xml") if name in archive]
    for root in roots:
        _restyle(root)
        body[:0] = _margins(root, "header")
        body.extend(_margins(root, "footer"))
    _write_out_symbols(body, roots)
    _write_out(archive, body)
    is_foreign = _number(body, roots)
    expected = [each.text for each in body.iter(f"{TEXT}p", f"{TEXT}h", f"{TEXT}span") if each.text]
    parsed = blocks.Parsed(archive.repacked(), "odt")
    reading = parsed.reading(parsed.text(expected), archive.read)
    reading.notes += [blocks.TRACKED] * is_tracked + [blocks.FOREIGN_NUMBERS] * is_foreign
    return reading


def _number(body: Element, roots: list[Element]) -> bool:
    """Lists give way to plain paragraphs. Returns whether their numbers were of a foreign kind."""
    numbering = Numbering(roots)
    for paragraph, label in list(numbering.labels(body)):
        paragraph.text = f"{label} {paragraph.text or ''}" if label else paragraph.text
    etree.strip_elements(body, f"{TEXT}number", with_tail=False)
    etree.strip_tags(body, *(TEXT + e for e in ("list", "list-item", "list-header")))
    for root in roots:
        etree.strip_elements(root, f"{TEXT}outline-style")
    return numbering.is_foreign


def _margins(root: Element, kind: str) -> list[Element]:
    every = (each for each in root.iterfind(".//{*}master-page/*") if kind in local_name(each))
    shown = (each for each in every if attribute(each, "display") != "false")
    return [block for each in {"".join(e.itertext()): e for e in shown}.values() for block in each]


def _restyle(root: Element) -> None:
    for properties in root.iter("{*}text-properties"):
        style = open_document.style_of(properties)
        is_hidden = attribute(properties, "display") == "none"
        for name, on, is_on in ("weight", "bold", style[0]), ("style", "italic", style[1]):
            properties.attrib.pop(FONT + name, None)
            if is_hidden or attribute(properties, "text-position"):
                properties.set(FONT + name, on if is_hidden or is_on else "normal")


def _write_out_symbols(body: Element, roots: list[Element]) -> None:
    styles = (each for root in roots for each in root.iterfind(".//{*}style/{*}text-properties"))
    fonts = {attribute(each.getparent(), "name"): attribute(each, "font-name") for each in styles}
    for each in body.iter(f"{TEXT}span"):
        if symbols.is_symbol_font(font := fonts.get(attribute(each, "style-name"), "")):
            each.text = symbols.in_font(each.text or "", font)


def _write_out(archive: Archive, body: Element) -> None:
    controls = {attribute(each, "id"): each for each in body.iterfind(".//{*}form/*")}
    etree.strip_elements(body, "{*}tracked-changes", "{*}forms", with_tail=False)
    for each in list(body.iter(f"{TEXT}table-of-content", f"{TEXT}alphabetical-index")):
        each[:] = each.findall("{*}index-body")
    for each in list(body.iter("{*}fieldmark")):
        _put(each, _of_word_field(each))
    for each in list(body.iter(f"{TEXT}tab")):
        _put(each, blocks.TAB)
    for each in list(body.iter("{*}annotation")):
        _put(each, f" {open_document.comment(each)} ")
    for each in list(body.iter(f"{DRAWING}control")):
        _put(each, f" {_chosen(controls.get(attribute(each, 'control')))} ")
    for each in list(body.iter(f"{DRAWING}object", f"{DRAWING}object-ole")):
        if marker := open_document.object_marker(archive, each):
            _put(each.getparent(), marker)
    for each in list(body.iter(f"{TEXT}section")):
        if attribute(each, "display") == "none":
            each[:] = []
            etree.SubElement(each, f"{TEXT}p").text = markup.unread("hidden text")
    for each in list(body.iter(f"{DRAWING}*")):
        if local_name(each) != "text-box" and each.find(f"{TEXT}p") is not None:
            _as_text_box(each)
    # anydoc finds drawings only in paragraphs, and those that are anchored to a page are in none.
    for each in body.findall(f"{DRAWING}*") + body.findall(f"{TEXT}span"):
        each.addprevious(paragraph := etree.Element(f"{TEXT}p"))
        paragraph.append(each)


def _as_text_box(shape: Element) -> None:
    if local_name(shape) != "image":
        blocks_of_text = shape.findall(f"{TEXT}*")
        shape.tag = f"{DRAWING}frame"
        etree.SubElement(shape, f"{DRAWING}text-box").extend(blocks_of_text)


def _put(old: Element, text: str) -> None:
    old.clear(keep_tail=True)
    old.tag, old.text = f"{TEXT}span", text


def _of_word_field(mark: Element) -> str:
    """A check box or a drop-down list that came from Word."""
    said = [(attribute(each, "name"), attribute(each, "value")) for each in mark]
    if attribute(mark, "type").endswith("CHECKBOX"):
        return markup.checkbox(("Checkbox_Checked", "true") in said)
    entries = [value for name, value in said if name == "Dropdown_ListEntry"]
    return "".join(entries[int(dict(said).get("Dropdown_Selected", 0)) :][:1])


def _chosen(control: Element) -> str:
    if control is None:
        return markup.unread("form control")
    label = attribute(control, "label")
    if local_name(control) in ("checkbox", "radio"):
        state = attribute(control, "current-state") or attribute(control, "current-selected")
        return f"{markup.checkbox(state in ('checked', 'true'))} {label}"
    options = (e for e in control.iter("{*}option") if attribute(e, "current-selected") == "true")
    chosen = ", ".join(attribute(each, "label") for each in options)
    return chosen or attribute(control, "current-value") or attribute(control, "value") or label
