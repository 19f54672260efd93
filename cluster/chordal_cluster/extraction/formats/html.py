"""What a reader sees of an HTML page, as Markdown."""

import contextlib
import re
from collections.abc import Iterator

import lxml.html

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import css, symbols, text
from chordal_cluster.extraction.formats.archive import Element
from chordal_cluster.extraction.formats.sheets.cells import Workbook
from chordal_cluster.extraction.reading import Part, Reading
from chordal_schemas.errors import Unreadable

UNSEEN = {"script", "style", "template", "noscript", "nav", "xml", "rt", "datalist", "annotation"}
HEADINGS = {"title": 1} | {f"h{level}": level for level in range(1, 7)}
BLOCKS = {
    "p",
    "div",
    "section",
    "article",
    "header",
    "footer",
    "main",
    "aside",
    "table",
    "ul",
    "ol",
}
BLOCKS |= {"figure", "form", "hr", "body", "address", "center", "fieldset", "dl", "details", "tr"}
LINES = {"dt", "dd", "caption", "summary", "figcaption", "legend", "li"}
SPACED = {"label", "button", "input", "select", "textarea", "td", "th"}
OBJECTS = {
    "img": "picture",
    "svg": "drawing",
    "canvas": "drawing",
    "iframe": "frame",
    "frame": "frame",
}
OBJECTS |= dict.fromkeys(["object", "embed", "video", "audio"], "embedded object")
FORMULAS = {"mfrac": "({})/({})", "msup": "{}^({})", "msub": "{}_({})", "mroot": "{}^(1/{})"}
LIST_STYLES = {"a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman"}
AROUND_MAIN_TEXT = "//aside|//footer[not(ancestor::article)]|//*[@role='navigation']"
WIDEST_CELL = 100


def read(content: bytes) -> Reading:
    source = text.read(content)
    return Reading([Part(as_markdown(source.text))], source.notes)


def read_as_sheet(content: bytes) -> Reading:
    """Many programs export HTML or CSV under the name of a workbook, which Excel then opens."""
    source = text.read_csv(content)
    if "urn:schemas-microsoft-com:office:spreadsheet" in source.text and "<Row" in source.text:
        raise Unreadable("it is an Excel 2003 XML spreadsheet. Save it as .xlsx")
    if not re.match(r"(?is)\s*<.*<table\b", source.text):
        return source
    page, book = _Page(source.text), Workbook()
    sheet, line = book.sheet("Sheet1"), 0
    for table in [each for each in page.root.iter("table") if each.find(".//table") is None]:
        for row in page.rows(table):
            sheet.add(line := line + 1, row)
        line += 1
    sheet.beside.append(markup.tidy(page.text(page.root)))
    book.notes += source.notes
    return book.reading()


def as_markdown(html: str) -> str:
    page = _Page(html)
    return markup.tidy(page.text(page.root))


def main_text(html: str, url: str) -> Reading:
    """Of a web page: its title, and what it marks as its main part or else all but its margins."""
    page = _Page(html)
    with contextlib.suppress(ValueError):
        page.root.make_links_absolute(url, handle_failures="ignore")
    title = " ".join((page.root.findtext("head/title") or "").split())
    for each in page.root.xpath(f"head/title|{AROUND_MAIN_TEXT}"):
        each.drop_tree()
    mains = page.root.xpath("//main|//*[@role='main']")[:1]
    body = next(filter(None, (markup.tidy(page.text(e)) for e in [*mains, page.root])), "")
    return Reading([Part(f"Title: {title}\n\n{body}" if title and body else body)])


class _Page:
    def __init__(self, html: str) -> None:
        parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
        # Browsers also show what comes after the end, where mail servers add their notices.
        source = re.sub(r"(?i)</(html|body)\s*>", "", html).encode(errors="replace")
        self.root = lxml.html.document_fromstring(source + b"<p>", parser)
        self._styles = css.styles(self.root)

    def _is_absent(self, element: Element) -> bool:
        display = self._styles.get(element, {}).get("display", "").lower()
        return display == "none" or element.get("hidden") is not None

    def text(self, element: Element, verbatim: bool = False) -> str:
        tag, style = element.tag, self._styles.get(element, {})
        if tag in UNSEEN or not isinstance(tag, str):
            return ""
        if self._is_absent(element) or style.get("visibility") == "hidden":
            return markup.unread("hidden text") if element.text_content().strip() else ""
        if (words := self._own_text(element, style)) is None:
            words = self._contents(element, verbatim or tag == "pre")
        font = style.get("font-family", "").strip("'\"")
        if symbols.is_symbol_font(font) and len(element) == 0:
            words = symbols.in_font(words, font)
        words = markup.styled(
            css.added(style, "before") + words + css.added(style, "after"),
            is_raised=tag == "sup" or style.get("vertical-align") == "super",
            is_lowered=tag == "sub" or style.get("vertical-align") == "sub",
            is_struck=tag in ("s", "strike", "del") or self._is_struck(element),
        )
        return _set_apart(
            markup.link(words, element.get("href", "")), tag, style.get("display", "")
        )

    def _is_struck(self, element: Element) -> bool:
        return "line-through" in self._styles.get(element, {}).get("text-decoration", "")

    def _contents(self, element: Element, verbatim: bool = False) -> str:
        def spaced(words: str | None) -> str:
            return (words or "") if verbatim else re.sub(r"\s+", " ", words or "")

        # Boxes that stand side by side have no space between them in the source.
        gap = " " * self._styles.get(element, {}).get("display", "").endswith(("flex", "grid"))
        pieces = [spaced(element.text)]
        for each in element:
            for piece in gap + self.text(each, verbatim) + gap, spaced(each.tail):
                is_after_space = not verbatim and pieces[-1][-1:].isspace()
                pieces += filter(None, [piece.lstrip(" ") if is_after_space else piece])
        return markup.joined(pieces)

    def _own_text(self, element: Element, style: css.Style) -> str | None:
        """For an element that does not simply show what it holds."""
        if (tag := element.tag) in OBJECTS:
            return _object(element)
        if tag in ("input", "select"):
            return _chosen(element)
        if tag == "table":
            rows = markup.table(list(self.rows(element)))
            # What is left stands in no cell, and browsers show it above the table.
            return f"{self._contents(element).strip()}\n{rows}"
        if tag in ("ul", "ol"):
            return "\n".join(self._items(element, style))
        if tag in FORMULAS and len(element) == 2:
            return FORMULAS[tag].format(*(self.text(each).strip() for each in element))
        if style.get("display") == "grid" and (width := _columns(style)) > 1 < len(element):
            cells = [self.text(each) for each in element]
            return markup.table([cells[at : at + width] for at in range(0, len(cells), width)])
        return "\n" if tag == "br" else f"√({self._contents(element)})" if tag == "msqrt" else None

    def _items(self, element: Element, style: css.Style) -> Iterator[str]:
        kind = style.get("list-style") or LIST_STYLES.get(element.get("type"), "")
        step = 1 if element.get("reversed") is None else -1
        number = _integer(element, "start", 1 if step > 0 else len(element)) - step
        yield (element.text or "").strip()
        for each in element:
            words = re.sub(r"\n+", "\n  ", self.text(each).strip())
            if each.tag == "li":
                number = _integer(each, "value", number + step)
                label = f"{markup.numeral(number, kind)}." if element.tag == "ol" else "-"
                words = words and f"{label} {words}"
            yield from filter(None, [words, (each.tail or "").strip()])

    def rows(self, table: Element) -> Iterator[list[str]]:
        """Takes their cells out of the table. A hidden one stays there, and takes no column."""
        own = [each for each in table.iter("tr") if next(each.iterancestors("table")) is table]
        shown = [row for row in own if not any(map(self._is_absent, [row, row.getparent()]))]
        spanning: dict[int, tuple[int, str]] = {}
        for number, row in enumerate(sorted(shown, key=lambda e: e.getparent().tag == "tfoot")):
            cells: list[str] = []
            for cell in [*(each for each in row.xpath("td|th") if not self._is_absent(each)), None]:
                while (above := spanning.get(len(cells))) and above[0] > number:
                    cells.append(above[1])
                if cell is not None:
                    words = markup.styled(
                        self.text(cell).strip(), False, False, self._is_struck(row)
                    )
                    end, width = number + _integer(cell, "rowspan"), _integer(cell, "colspan")
                    for each in [words] + [""] * (min(width, WIDEST_CELL) - 1):
                        spanning[len(cells)] = (
                            end,
                            markup.repeated(each) if end > number + 1 else "",
                        )
                        cells.append(each)
                    cell.drop_tree()
            yield cells


def _set_apart(words: str, tag: str, display: str) -> str:
    if tag in HEADINGS and words.strip():
        return f"\n\n{'#' * HEADINGS[tag]} {' '.join(words.split())}\n\n"
    if tag == "pre":
        return "\n\n```\n{}\n```\n\n".format(words.strip("\n"))
    if tag == "blockquote":
        return "\n\n{}\n\n".format(re.sub("(?m)^", "> ", markup.tidy(words).strip()))
    if tag in BLOCKS:
        return f"\n\n{words.strip()}\n\n"
    if tag in LINES or display in ("block", "flex", "grid", "table-row", "list-item"):
        return f"\n{words.strip()}\n"
    return f" {words} " if tag in SPACED or display in ("inline-block", "table-cell") else words


def _object(element: Element) -> str:
    written = f"{element.get('width', '')} {element.get('height', '')}"
    sizes = [int(each) for each in re.findall(r"\b\d{1,9}(?=px|\s|$)", written)]
    name = element.get("alt") or element.get("aria-label") or element.get("title") or ""
    is_icon = max(sizes) <= 32 or min(sizes) < 8 if sizes else element.tag == "svg"
    return name if is_icon else markup.unread(OBJECTS[element.tag], name)


def _chosen(field: Element) -> str:
    if field.tag == "select":
        options = field.findall(".//option")
        chosen = [each for each in options if each.get("selected") is not None] or options[:1]
        return ", ".join(each.text_content().strip() for each in chosen)
    if field.type in ("checkbox", "radio"):
        return markup.checkbox(field.checked)
    return "" if field.type in ("hidden", "password") else str(field.get("value", ""))


def _columns(grid: css.Style) -> int:
    """0 if that depends on the window."""
    tracks = grid.get("grid-template-columns", "")
    if repeated := re.fullmatch(r"repeat\((\d\d?),[^()]*\)", tracks):
        return int(repeated[1])
    return 0 if "(" in tracks else len(tracks.split())


def _integer(element: Element, name: str, default: int = 1) -> int:
    written = element.get(name, "").strip()
    return int(written) if re.fullmatch("[0-9]{1,9}", written) else default
