"""What a reader sees of an HTML page, with its headings written as Markdown's."""

import re
from html.parser import HTMLParser

from chordal_schemas.errors import Unreadable

HIDDEN_TAGS = {"script", "style", "template", "noscript", "svg", "nav"}
HEADINGS = {"title": 1} | {f"h{level}": level for level in range(1, 7)}
BREAKS = (
    dict.fromkeys(["p", "div", "section", "article", "blockquote", "table", "ul", "ol"], "\n\n")
    | dict.fromkeys(["header", "footer", "main", "aside", "figure", "form", "hr", "body"], "\n\n")
    | dict.fromkeys(["br", "li", "tr", "dt", "dd", "option", "caption", "summary"], "\n")
    | dict.fromkeys(["td", "th", "button", "label"], " ")
    | {"pre": "\n```\n"}
)


def as_markdown(html: str) -> str:
    page = _Page()
    try:
        page.feed(html)
        page.close()
    except (AssertionError, ValueError):
        raise Unreadable("the HTML cannot be parsed") from None
    lines = (line.rstrip() for line in "".join(page.pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces = ["\n"]
        self._unseen = 0
        self._verbatim = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._unseen += tag in HIDDEN_TAGS
        self._verbatim |= tag == "pre"
        self._put(f"\n\n{'#' * HEADINGS[tag]} " if tag in HEADINGS else BREAKS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self._verbatim &= tag != "pre"
        if tag in HEADINGS:
            self._put("\n\n")
        elif BREAKS.get(tag) != "\n":
            self._put(BREAKS.get(tag, ""))
        self._unseen = max(0, self._unseen - (tag in HIDDEN_TAGS))

    def handle_data(self, data: str) -> None:
        if not self._verbatim:
            data = re.sub(r"\s+", " ", data)
        self._put(data)

    def _put(self, text: str) -> None:
        if not self._verbatim and self.pieces[-1][-1].isspace():
            text = text.lstrip(" ")
        if text and not self._unseen:
            self.pieces.append(text)
