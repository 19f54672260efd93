"""A PowerPoint presentation. See this package's docstring for how anydoc is used."""

import re

from lxml import etree

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import charts, symbols
from chordal_cluster.extraction.formats.archive import (
    Archive,
    Element,
    attribute,
    is_shown,
    reference,
    remove,
    words_in,
)
from chordal_cluster.extraction.formats.office import blocks, pptx_order
from chordal_cluster.extraction.formats.office.pptx_order import DRAWING
from chordal_cluster.extraction.reading import Part, Reading
from chordal_schemas.text import listed

NEW_SLIDE = "\U0010fffd"
"""anydoc does not say where a slide ends. No text has this character."""


def read(content: bytes) -> Reading:
    archive = Archive(content, blocks.MOST_XML_BYTES)
    main = archive.main_part("ppt/presentation.xml")
    related = archive.related(main)
    listing = archive.xml(main).iterfind("{*}sldIdLst/{*}sldId")
    if not (slides := [related[reference(each)].part for each in listing]):
        return Reading([])
    hidden = [str(n) for n, s in enumerate(slides, 1) if archive.xml(s).get("show") == "0"]
    templates: set[str] = set()
    size = [int(attribute(archive.xml(main).find("{*}sldSz"), e, str(2**62))) for e in ("cx", "cy")]
    expected = [text for slide in slides for text in _prepare(archive, slide, size, templates)]
    for name in [main, *templates]:
        _restyle(archive.xml(name))
    parsed = blocks.Parsed(archive.repacked(), "pptx", quote="Speaker notes: ")
    text = parsed.text(expected)
    reading, bodies = parsed.reading(text, archive.read), re.split(f".*{NEW_SLIDE}", text)[1:]
    numbered = zip(range(1, len(slides) + 1), bodies, strict=True)
    reading.parts[:1] = [Part(body.strip(), slide=number) for number, body in numbered]
    reading.notes += [f"Hidden slides are read too: {listed(hidden)}."] if hidden else []
    return reading


def _prepare(archive: Archive, name: str, size: list[int], templates: set[str]) -> list[str]:
    """Returns the slide's texts. `templates` gathers the layouts and masters that are in use."""
    slide, related = archive.xml(name), archive.related(name)
    shapes = slide.find("{*}cSld/{*}spTree")
    for each in list(slide.iter("{*}cNvPr", "{*}ph")):
        if each.get("hidden") in ("1", "true"):
            _replace(each.getparent().getparent(), markup.unread("hidden shape"))
        elif each.get("type") == "sldNum":
            remove(each.getparent().getparent().getparent())
        elif each.get("type") in ("ftr", "dt"):
            remove(each)  # As a plain shape, it is read.
    for frame in list(slide.iter("{*}graphicFrame")):
        if (chart := frame.find(".//{*}graphicData/{*}chart")) is not None:
            _replace(frame, charts.text(archive, related, chart, figures=True))
    for each in slide.xpath(
        ".//*[local-name()='spPr' or local-name()='bgPr']/*[local-name()='blipFill']"
    ):
        shapes.append(_shape(shapes, markup.unread("picture")))
        remove(each)
    for each in list(shapes.iterchildren("{*}sp", "{*}pic", "{*}graphicFrame", "{*}grpSp")):
        if (at := pptx_order.place(each)) and not (
            -at.width <= at.left <= size[0] and -at.height <= at.top <= size[1]
        ):
            _replace(each, markup.unread("shape off the slide") if words_in(each) else "")
    pptx_order.arrange(shapes)
    shapes.insert(0, _shape(shapes, NEW_SLIDE))
    shapes.extend(_shape(shapes, each) for each in _beside(archive, name, templates))
    for each in [name, *archive.parts_of(name, "notesSlide")]:
        _restyle(archive.xml(each))
    return [each.text for each in slide.iter("{*}t") if "math" not in each.tag and is_shown(each)]


def _beside(archive: Archive, slide: str, templates: set[str]) -> list[str]:
    """The slide's comments, and the fixed text of its template, if no earlier slide has had it."""
    found = []
    for layout in archive.parts_of(slide, "slideLayout"):
        for each in {layout, *archive.parts_of(layout, "slideMaster")} - templates:
            templates.add(each)
            shapes = archive.xml(each).iter("{*}sp")
            found += sorted(words_in(shape) for shape in shapes if shape.find(".//{*}ph") is None)
    for part in archive.parts_of(slide, "comments"):
        for each in archive.xml(part).iter("{*}cm"):
            found.append(markup.comment(each.findtext("{*}text") or words_in(each)))
    return list(filter(None, found))


def _shape(near: Element, text: str) -> Element:
    slides = near.getroottree().getroot().tag.removesuffix("sld")
    body = etree.SubElement(shape := etree.Element(f"{slides}sp"), f"{slides}txBody")
    paragraph = etree.SubElement(body, f"{DRAWING}p")
    for line in text.split("\n"):
        etree.SubElement(etree.SubElement(paragraph, f"{DRAWING}r"), f"{DRAWING}t").text = line
        etree.SubElement(paragraph, f"{DRAWING}br")
    return shape


def _replace(shape: Element, text: str) -> None:
    made = _shape(shape, text)
    for frame in shape.xpath("(.|*)/*[local-name()='xfrm']")[:1]:
        etree.SubElement(made, "place").append(frame)
    shape.getparent().replace(shape, made)


def _restyle(root: Element) -> None:
    for style in root.iter("{*}rPr", "{*}defRPr"):
        rise = float(style.get("baseline", "0").rstrip("%"))
        style.attrib.update({"b": str(int(rise > 0)), "i": str(int(rise < 0))})
        if (text := style.getparent().find("{*}t")) is not None and text.text:
            font, other = (attribute(style.find(f"{{*}}{e}"), "typeface") for e in ("latin", "sym"))
            if symbols.is_symbol_font(font):
                text.text = symbols.in_font(text.text, font)
            text.text = symbols.in_any_font(text.text, other)
