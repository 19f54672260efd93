"""Has anydoc parse a document, and writes what it finds as Markdown."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import anydoc

from chordal_cluster.extraction import formats, markup
from chordal_cluster.extraction.formats import symbols
from chordal_cluster.extraction.formats.containers import LOCKED
from chordal_cluster.extraction.reading import Part, Picture, Reading
from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import MB
from chordal_schemas.text import clip

MOST_XML_BYTES = 48 * MB
TRACKED = "It has tracked changes, and is read as if all were accepted."
FOREIGN_NUMBERS = "Some of its lists are numbered in words or other signs, and here in digits."
TAB = "\uf8e9"
"""Stands for a tab, which anydoc would make a space. Tabs may keep numbers in their columns."""
LITTLE_TEXT = 200
"""Characters. With fewer, a document is taken to be its pictures, as when a scan was pasted in."""


class Parsed:
    def __init__(self, content: bytes, format: "anydoc.Format", quote: str = "") -> None:
        """`quote` is put before a block quote, as which anydoc gives a slide's notes."""
        try:
            self._document = anydoc.to_document(content, format)
        except anydoc.EncryptedError:
            raise Unreadable(LOCKED) from None
        except anydoc.ResourceLimitError:
            raise Unreadable("it is too large, or nested too deep. Split it") from None
        self._quote = quote
        self._seen: list[str] = []
        self._notes: dict[str, int] = {}

    def text(self, expected: Iterable[str] = ()) -> str:
        """Any of the `expected` texts that anydoc has passed over is added at the end."""
        parts = [self._blocks(self._document.blocks)]
        for note in self._document.notes:
            words = " ".join(self._blocks(note.blocks).split())
            parts.append(f"[^{self._number(note.id)}]: {words}" if words else "")
        if missed := self._missed(expected):
            parts += ["[Elsewhere in the file, at a place that is not known:]", *missed]
        return markup.tidy("\n\n".join(parts))

    def reading(self, text: str, load: Callable[[str], bytes] | None = None) -> Reading:
        """`load` gives the content of a part of the archive."""
        parts = [Part(text)]
        if len(markup.UNREAD.sub("", text).strip()) < LITTLE_TEXT:
            contents = (load(e.origin_part) if load else e.data for e in self._document.assets)
            shown = filter(formats.IMAGE_START.match, contents)
            parts += [Part(picture=Picture(content=each)) for each in shown]
        return Reading(parts)

    def _missed(self, expected: Iterable[str]) -> list[str]:
        seen = set(re.findall(r"\w+", " ".join(self._seen)))
        whole = functools.cache(lambda: "".join(self._seen))
        is_seen = functools.cache(lambda word: word in seen or word in whole())
        texts = dict.fromkeys(expected)
        return [each for each in texts if not all(map(is_seen, re.findall(r"\w+", each)))]

    def _number(self, note: str) -> int:
        return self._notes.setdefault(note, len(self._notes) + 1)

    def _blocks(self, blocks: Sequence[Any], between: str = "\n\n") -> str:
        return between.join(filter(None, map(self._block, blocks)))

    def _block(self, block: Any) -> str:
        match block.kind:
            case "heading":
                words = " ".join(self._inlines(block.content).split())
                return words and f"{'#' * min(block.level, 6)} {words}"
            case "paragraph":
                return self._inlines(block.content).strip(" \n").rstrip()
            case "list":
                return "\n".join(self._items(block.list))
            case "table":
                return markup.table(list(self._rows(block.table.grid)))
            case "block_quote":
                words = self._blocks(block.blocks)
                return words and self._quote + words
            case "code_block":
                self._seen.append(block.text)
                return f"```\n{block.text}\n```".replace(TAB, "\t")
        return f"${block.text}$" if block.kind == "math" else ""

    def _items(self, found: Any) -> Iterator[str]:
        for number, item in enumerate(found.items, found.start):
            usual = "-" if found.marker == "bullet" else f"{markup.numeral(number, found.marker)}."
            if words := self._blocks(item.blocks, "\n"):
                yield f"{item.marker_label or usual} " + words.replace("\n", "\n  ")

    def _rows(self, grid: list[list[Any]]) -> Iterator[list[str]]:
        cells: dict[tuple[int, int], str] = {}
        for y, row in enumerate(grid):
            for x, slot in enumerate(row):
                if slot.kind == "origin":
                    cells[y, x] = self._blocks(slot.cell.blocks)
                elif slot.origin_col == x:
                    cells[y, x] = markup.repeated(cells[slot.origin_row, x])
            yield [cells.get((y, x), "") for x in range(len(row))]

    def _inlines(self, inlines: Sequence[Any]) -> str:
        def style(inline: Any) -> tuple[bool, bool, bool]:
            each = inline.style
            return (each.bold, each.italic, each.strike) if each else (False, False, False)

        pieces = []
        for (up, down, struck), run in itertools.groupby(inlines, style):
            words = symbols.in_any_font("".join(map(self._inline, run)))
            if up and down:
                pieces.append(markup.unread("hidden text") if words.strip() else "")
            else:
                pieces.append(markup.styled(words, up, down, struck))
        return markup.joined(pieces)

    def _inline(self, inline: Any) -> str:
        match inline.kind:
            case "text":
                self._seen.append(text := inline.text)
                return str(text).replace(TAB, "\t")
            case "link":
                return markup.link(self._inlines(inline.content), inline.target.value)
            case "image":
                return self._image(inline)
            case "note_ref":
                return f"[^{self._number(inline.note_id)}]"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return markup.checkbox(inline.checked)
        return "\n" if inline.kind == "line_break" else ""

    def _image(self, inline: Any) -> str:
        name = inline.alt.removeprefix("Embedded object: ")
        return markup.unread(
            "picture" if name == inline.alt else "embedded object", clip(name, 300)
        )
