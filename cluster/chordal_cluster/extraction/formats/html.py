"""What a reader sees of an HTML page, as Markdown."""

import re
from collections.abc import Iterator

import lxml.html

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import symbols, text
from chordal_cluster.extraction.formats.archive import Element
from chordal_cluster.extraction.formats.sheets.cells import Workbook
from chordal_cluster.extraction.markup import numeral
from chordal_cluster.extraction.reading import Part, Reading
from chordal_schemas.errors import Unreadable

UNSEEN = {"script", "style", "template", "noscript", "nav", "xml", "rt", "datalist"}
HEADINGS = {"title": 1} | {f"h{level}": level for level in range(1, 7)}
BLOCKS = {"p", "div", "section", "article", "blockquote", "header", "footer", "main", "aside"}
BLOCKS |= {"figure", "form", "hr", "body", "address", "center", "fieldset", "dl", "details", "tr"}
LINES = {"dt", "dd", "caption", "summary", "figcaption", "legend", "li"}
OBJECTS = {"svg": "drawing", "canvas": "drawing", "iframe": "frame", "frame": "frame"}
OBJECTS |= dict.fromkeys(["object", "embed", "video", "audio"], "embedded object")
LIST_STYLES = {"a": "lowerAlpha", "A": "upperAlpha", "i": "lowerRoman", "I": "upperRoman"}
ICON_PIXELS = 32
WIDEST_CELL = 100
MEDIA = re.compile(r"@media[^{}]*\{(?:[^{}]*+\{[^{}]*+})*+[^{}]*+}")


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
    page, book = Page(source.text), Workbook()
    sheet, line = book.sheet("Sheet1"), 1
    for table in [each for each in page.root.iter("table") if each.find(".//table") is None]:
        for row in page.rows(table):
            sheet.add(line := line + 1, [cell.strip() for cell in row])
        line += 1
        table.drop_tree()
    sheet.beside.append(markup.tidy(page.text(page.root)))
    book.notes += source.notes
    return book.reading()


def as_markdown(html: str) -> str:
    page = Page(html)
    return markup.tidy(page.text(page.root))


class Page:
    def __init__(self, html: str) -> None:
        parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
        # Browsers also show what comes after the end, where mail servers add their notices.
        source = re.sub(r"(?i)</(html|body)\s*>", "", html).encode(errors="replace")
        self.root = lxml.html.document_fromstring(source + b"<p>", parser)
        self._classes: dict[str, str] = {}
        for sheet in self.root.iter("style"):
            for rule in MEDIA.sub("", sheet.text or "").split("}"):
                selectors, _, style = rule.rpartition("{")
                for name in re.findall(r"(?:^|,)\s*\w*\.([\w-]+)\s*(?=,|$)", selectors):
                    self._classes[name] = f"{self._classes.get(name, '')[-1000:]};{style}"

    def text(self, element: Element, verbatim: bool = False) -> str:
        tag = str(element.tag)
        if tag in UNSEEN or not isinstance(element.tag, str):
            return ""
        style = self._style(element)
        is_hidden = re.findall(r"display:(\w+)", style)[-1:] == ["none"]
        if is_hidden or element.get("hidden") is not None:
            return markup.unread("hidden text") if element.text_content().strip() else ""
        if (words := self._own_text(element, tag)) is None:
            words = self._contents(element, verbatim or tag == "pre")
        if font := re.search(r"font-family:['\"]?(symbol|wingdings)['\"]?(;|$)", style):
            words = symbols.in_font(words, font[1]) if len(element) == 0 else words
        words = markup.styled(
            words,
            is_raised=tag == "sup" or "vertical-align:super" in style,
            is_lowered=tag == "sub" or "vertical-align:sub" in style,
            is_struck=tag in ("s", "strike", "del") or "line-through" in style,
        )
        if tag in HEADINGS:
            return (
                f"\n\n{'#' * HEADINGS[tag]} {' '.join(words.split())}\n\n" if words.strip() else ""
            )
        if tag == "pre":
            return "\n\n```\n{}\n```\n\n".format(words.strip("\n"))
        if tag in BLOCKS or tag in ("table", "ul", "ol"):
            return f"\n\n{words.strip()}\n\n"
        if tag in ("label", "button", "input", "select", "textarea", "td", "th"):
            return f" {words} "
        return (
            f"\n{words.strip()}\n" if tag in LINES else markup.link(words, element.get("href", ""))
        )

    def write_out_tables_and_styles(self) -> None:
        """Turns into plain text what a library that looks for a page's main text would garble."""
        for each in list(self.root.iter("sup", "sub", "s", "strike", "del", "span", "ins", "b")):
            is_styled = re.search("line-through|vertical-align:su", self._style(each))
            if is_styled or each.tag in ("sup", "sub", "s", "strike", "del"):
                words = self.text(each)
                each.clear(keep_tail=True)
                each.tag, each.text = "span", words + " " * words.endswith("~~")
        for table in self.root.xpath(
            "//table[not(.//table) and count(.//tr[count(td|th) > 1]) > 1]"
        ):
            words = self.text(table).strip()
            table.clear(keep_tail=True)
            table.tag, table.text = "pre", words

    def _style(self, element: Element) -> str:
        classes = (self._classes.get(name, "") for name in element.get("class", "").split())
        return re.sub(r"\s+", "", ";".join([*classes, element.get("style", "")]).lower())

    def _contents(self, element: Element, verbatim: bool = False) -> str:
        def spaced(words: str | None) -> str:
            return (words or "") if verbatim else re.sub(r"\s+", " ", words or "")

        pieces = [spaced(element.text)]
        for each in element:
            for piece in self.text(each, verbatim), spaced(each.tail):
                is_after_space = not verbatim and pieces[-1][-1:].isspace()
                pieces += filter(None, [piece.lstrip(" ") if is_after_space else piece])
        return markup.joined(pieces)

    def _own_text(self, element: Element, tag: str) -> str | None:
        """For an element that does not simply show what it holds."""
        if tag == "br":
            return "\n"
        if tag == "img" or tag in OBJECTS:
            sizes = re.findall(r"\d+", f"{element.get('width', '')} {element.get('height', '')}")
            name = element.get("alt") or element.get("aria-label") or element.get("title") or ""
            is_icon = any(int(each) <= ICON_PIXELS for each in sizes) or (
                tag == "svg" and not sizes
            )
            return name if is_icon else markup.unread(OBJECTS.get(tag, "picture"), name)
        if tag == "input":
            if element.type in ("checkbox", "radio"):
                return markup.checkbox(element.checked)
            return "" if element.type in ("hidden", "password") else element.get("value", "")
        if tag == "select":
            options = element.findall(".//option")
            chosen = [each for each in options if each.get("selected") is not None] or options[:1]
            return ", ".join(each.text_content().strip() for each in chosen)
        if tag == "table":
            rows = markup.table(list(self.rows(element)))
            # What is left stands in no cell, and browsers show it above the table.
            return f"{self._contents(element).strip()}\n{rows}"
        return "\n".join(self._items(element)) if tag in ("ul", "ol") else None

    def _items(self, element: Element) -> Iterator[str]:
        number, style = _integer(element, "start") - 1, LIST_STYLES.get(element.get("type"), "")
        yield (element.text or "").strip()
        for each in element:
            words = re.sub(r"\n+", "\n  ", self.text(each).strip())
            if each.tag == "li":
                number = _integer(each, "value", number + 1)
                words = (
                    words
                    and f"{f'{numeral(number, style)}.' if element.tag == 'ol' else '-'} {words}"
                )
            yield from filter(None, [words, (each.tail or "").strip()])

    def rows(self, table: Element) -> Iterator[list[str]]:
        """Takes them out of the table."""
        own = [each for each in table.iter("tr") if next(each.iterancestors("table")) is table]
        spanning: dict[int, tuple[int, str]] = {}
        for number, row in enumerate(sorted(own, key=lambda row: row.getparent().tag == "tfoot")):
            if row.get("hidden") is not None or re.search(r"display:\s*none", row.get("style", "")):
                yield [self.text(row)]
                row.drop_tree()
                continue
            cells: list[str] = []
            for cell in [*row.xpath("td|th"), None]:
                while (above := spanning.get(len(cells))) and above[0] > number:
                    cells.append(above[1])
                if cell is not None:
                    words = self.text(cell).strip()
                    words = (
                        markup.struck(words) if "line-through" in row.get("style", "") else words
                    )
                    for each in [words] + [""] * (min(_integer(cell, "colspan"), WIDEST_CELL) - 1):
                        spanning[len(cells)] = (
                            number + _integer(cell, "rowspan"),
                            markup.repeated(each),
                        )
                        cells.append(each)
                    cell.drop_tree()
            yield cells


def _integer(element: Element, name: str, default: int = 1) -> int:
    written = element.get(name, "").strip()
    return int(written) if re.fullmatch("[0-9]{1,9}", written) else default
