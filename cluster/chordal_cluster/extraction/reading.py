"""What a file holds: its text in parts, where each stands, and what could not be read."""

import csv
import functools
import io
import itertools
from dataclasses import dataclass, field
from typing import Literal

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.tables import csv_file
from chordal_cluster.extraction.tables.grid import Grid
from chordal_schemas.text import counted, listed

MOST_PICTURES = 8
"""In one result of a tool."""
MOST_WARNINGS = 20
SCAN, GARBLED = "scanned page", "badly encoded page"
OCR = "To get the text, run the file through OCR."
REMEDIES = {
    SCAN: f"A model that takes images is shown such pages. {OCR}",
    "image": f"A model that takes images is shown it. {OCR}",
    GARBLED: f"Its fonts do not say which letters they draw. {OCR}",
    "embedded object": "Save each as a file of its own.",
}


@dataclass(frozen=True)
class Picture:
    """What a model can be shown in place of text: a page of a PDF, or of an image file."""

    page: int = 1
    content: bytes | None = field(default=None, repr=False)
    """The attachment or embedded image that holds it. Null for the file itself."""


@dataclass
class Part:
    body: str = ""
    page: int | None = None
    slide: int | None = None
    sheet: Grid | None = None
    attachment: str = ""
    picture: Picture | None = None

    @property
    def where(self) -> str:
        places = [
            self.attachment and f'attachment "{self.attachment}"',
            self.page and f"page {self.page}",
            self.slide and f"slide {self.slide}",
            self.sheet and f'sheet "{self.sheet.name}"',
        ]
        return ", ".join(str(each) for each in places if each)

    @property
    def is_unread_attachment(self) -> bool:
        return self.body == markup.unread("attachment")

    @functools.cached_property
    def text(self) -> str:
        """Under a line that says where it stands. A sheet is CSV, with each row's number."""
        if self.sheet is None:
            label = f"[Page {self.page}]" if self.page else self.slide and f"[Slide {self.slide}]"
            return f"{label}\n{self.body}".rstrip("\n") if label else self.body
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        out.write(f"# Sheet: {self.sheet.name}\n")
        for line, row in zip(self.sheet.lines, self.sheet.rows, strict=True):
            out.write(f"row {line}: ")
            writer.writerow(cell.replace("\n", " ") for cell in row)
        return (out.getvalue() + self.body).rstrip("\n")


@dataclass
class Reading:
    """Shared through a cache, so not to be changed once it is read."""

    parts: list[Part]
    notes: list[str] = field(default_factory=list)
    """The warnings that have no marker in the text."""
    kind: Literal["text", "csv", "document", "workbook", "image"] = "document"
    """With `text` and `csv`, the text is the file's own, line for line."""

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.text)

    @property
    def is_verbatim(self) -> bool:
        return self.kind in ("text", "csv")

    @property
    def has_text(self) -> bool:
        return any(
            (part.sheet and part.sheet.rows) or markup.UNREAD.sub("", part.body).strip()
            for part in self.parts
        )

    @functools.cached_property
    def warnings(self) -> list[str]:
        places: dict[str, list[str]] = {}
        for part in [] if self.is_verbatim else self.parts:
            for what in markup.UNREAD.findall(part.body):
                places.setdefault(what, []).append(part.where)
        return [*(_not_read(*each) for each in places.items()), *self.notes]

    def warning_lines(self) -> list[str]:
        """For a model, below the text."""
        lines = [f"[Warning: {each}]" for each in self.warnings[:MOST_WARNINGS]]
        rest = len(self.warnings) - len(lines)
        return [*lines, f"[And {counted(rest, 'more warning')}.]"] if rest else lines

    def first_lines(self) -> list[tuple[int, Part]]:
        """Each part, after the number of its first line in `text`."""
        heights = (part.text.count("\n") + 2 if part.text else 0 for part in self.parts)
        return list(zip(itertools.accumulate(heights, initial=1), self.parts, strict=False))

    def offsets(self) -> list[tuple[int, Part]]:
        """Each part, after the index of its first character in `text`."""
        lengths = (len(part.text) + 2 if part.text else 0 for part in self.parts)
        return list(zip(itertools.accumulate(lengths, initial=0), self.parts, strict=False))

    def grids(self) -> list[Grid]:
        """The cells of a CSV file, or of each sheet. Raises `UnclosedQuote`."""
        if self.kind == "csv":
            return [csv_file.parse(self.text)]
        return [part.sheet for part in self.parts if part.sheet and part.sheet.rows]


@dataclass(frozen=True)
class Excerpt:
    """What a tool gives a model of a file: some of its text, and the pictures that go with that."""

    text: str
    name: str
    content: bytes = field(repr=False)
    pictured: list[Part]

    def __str__(self) -> str:
        return self.text


def _not_read(what: str, places: list[str]) -> str:
    how_many = what if what.endswith("text") else counted(len(places), what)
    named = listed(filter(None, dict.fromkeys(places)))
    return f"Not read: {how_many}{named and f' ({named})'}. {REMEDIES.get(what, '')}".strip()
