"""An RTF document. See this package's docstring for how anydoc is used."""

import itertools
import re
from collections.abc import Callable

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import symbols
from chordal_cluster.extraction.formats.office import blocks
from chordal_cluster.extraction.reading import Reading

WORD = re.compile(rb"\\([a-z]+)(-?\d+)? ?|\\.", re.DOTALL)
BRACE = re.compile(rb"\\.|[{}]", re.DOTALL)
BINARY = re.compile(rb"\\bin(\d*+)(?![a-z]) ?")
SYMBOL_FONT = re.compile(rb"\{\\f(\d+)[^;]{0,200}?[ }](Symbol|Wingdings(?: \d)?)[;{]")
IN_FONT = re.compile(
    rb"(\\f(\d++) ?+(?:\\(?![fu]-?\d|par|plain)[a-z]++-?\d*+ ?+)*+)"
    rb"((?:[^\\{}]|\\'[0-9a-fA-F]{2})++)"
)
DOUBTS = {
    rb"\\(deleted|revised)(?![a-z0])": f"{blocks.TRACKED} Its lists keep their earlier numbers.",
    rb"\\nestcell": "It has a table inside a table, whose values may be in the wrong columns.",
}
LATE_ROWS = (
    "Some rows of a table start further right, and their values may be in the wrong columns."
)
NEITHER, BOTH = rb"\b0\i0 ", rb"\b\i "
WORDS = {b"b": b"", b"i": b"", b"super": rb"\b\i0 ", b"sub": rb"\b0\i ", b"nosupersub": NEITHER}
WORDS |= {b"v": BOTH, b"up": rb"\b\i0 ", b"dn": rb"\b0\i "}
WORDS |= {b"tab": rb"{\uc0\u%d }" % ord(blocks.TAB)}
WORDS |= dict.fromkeys([b"dibitmap", b"wbitmap", b"macpict"], rb"\wmetafile8 ")
WORDS |= {kind + side: b"" for kind in (b"header", b"footer") for side in (b"", b"l", b"r", b"f")}


def read(content: bytes) -> Reading:
    notes = [note for sign, note in DOUBTS.items() if re.search(sign, content)]
    notes += [LATE_ROWS] * _has_late_rows(content)
    # LibreOffice has put this mark of an optional group in mid-group, where it would hide the rest.
    content = _without_binary(content).replace(rb" \*\cs", rb" \cs")
    content = _with_groups(content, rb"\{[^{}]{0,400}?\\deleted(?![a-z0])", lambda group: b"")
    content = _with_groups(content, rb"\{\\\*\\annotation\b", _comment)
    content = _with_groups(content, rb"\{\\field\b", _with_choice)
    content = _with_groups(content, rb"\{\\object\b", _object)
    content = _with_groups(content, rb"\{\\(header|footer)[lrf]?\b", lambda e: e[:-1] + rb"\par}")
    content = _with_groups(content, rb"\{\\shp\b", _shape)
    content = re.sub(rb"\{\\\*\\do\b", b"{", content)  # A text box of the older kind.
    if re.search(rb"\\(list|pn)text\b", content):
        # Each item has its number written out, as its program showed it.
        content = _with_groups(
            content, rb"\{\\(list|pn)text\b", lambda e: e.replace(rb"\tab", b"{ }")
        )
        content = re.sub(rb"\\(listtext|pntext|ls\d+|pnlvl\w+|pndec)\b", rb"\\noproof", content)
    parsed = blocks.Parsed(WORD.sub(_restyled, _without_symbol_fonts(content)), "rtf")
    reading = parsed.reading(parsed.text())
    reading.notes += notes
    return reading


def html_in(content: bytes) -> str | None:
    """Outlook keeps a message's HTML inside RTF, between the pieces that only RTF readers need."""
    if b"\\fromhtml" not in content[:200]:
        return None

    def only_structure(found: re.Match[bytes]) -> bytes:
        pieces = re.findall(rb"\\f\d+|\\.|[{}]", found[0])
        return b"".join(e + b" " * (len(e) > 2) for e in pieces if len(e) != 2) + b"{}"

    content = re.sub(rb"(?s)\\htmlrtf1?(?![a-z0]).*?\\htmlrtf0 ?", only_structure, content)
    content = re.sub(rb"\{\\\*\\htmltag\d+ ?", b"{", content)
    return blocks.Parsed(content, "rtf").text()


def _has_late_rows(content: bytes) -> bool:
    """Two rows in turn that end at the same place, but do not start there."""
    rows = (re.findall(rb"\\(trleft|cellx)(-?\d+)", each) for each in content.split(rb"\trowd")[1:])
    edges = [(int(dict(each).get(b"trleft", 0)), each[-1]) for each in rows if each]
    return any(a[1] == b[1] and abs(a[0] - b[0]) > 500 for a, b in itertools.pairwise(edges))


def _restyled(word: re.Match[bytes]) -> bytes:
    if word[1] not in WORDS:
        return word[0]
    # What comes before may be a word too, which must still end here.
    return (NEITHER if word[2] == b"0" and WORDS[word[1]] else WORDS[word[1]]) or rb"\noproof "


def _without_binary(content: bytes) -> bytes:
    """A picture's raw bytes may hold braces."""
    pieces, at = [], 0
    while found := BINARY.search(content, at):
        end = found.end() + int(found[1] or 0)
        pieces += [content[at : found.start()], b" ", content[found.end() : end].hex().encode()]
        at = end
    return b"".join([*pieces, content[at:]])


def _with_groups(content: bytes, start: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """Changes each outermost group that starts so."""
    pieces, at, pattern = [], 0, re.compile(rb"(?<!\\)" + start)
    while found := pattern.search(content, at):
        depth, end = 0, len(content)
        for brace in BRACE.finditer(content, found.start()):
            if (depth := depth + {b"{": 1, b"}": -1}.get(brace[0], 0)) == 0:
                end = brace.end()
                break
        pieces += [content[at : found.start()], change(content[found.start() : end])]
        at = end
    return b"".join([*pieces, content[at:]])


def _comment(group: bytes) -> bytes:
    words = re.sub(rb" ?\\(pard?|plain)\b ?", lambda e: b" " if e[1] == b"par" else b"{}", group)
    return rb"{\plain  [Comment: {" + words.removeprefix(rb"{\*\annotation") + b"]}"


def _object(group: bytes) -> bytes:
    kind = re.search(rb"\\objclass ([\w.]+)", group)
    return b"{%s}" % markup.unread("embedded object", kind[1].decode() if kind else "").encode()


def _shape(group: bytes) -> bytes:
    is_picture = b"\\pict" in group and b"\\shptxt" not in group
    return b"{%s}" % markup.unread("picture").encode() if is_picture else group


def _without_symbol_fonts(content: bytes) -> bytes:
    fonts = dict(SYMBOL_FONT.findall(content[:200_000]))

    def in_unicode(found: re.Match[bytes]) -> bytes:
        if found[2] not in fonts or found[3].endswith(b";"):
            return found[0]
        codes = re.sub(rb"\\'(..)", lambda each: bytes.fromhex(each[1].decode()), found[3])
        text = symbols.in_font(
            re.sub("[\r\n]", "", codes.decode("latin-1")), fonts[found[2]].decode()
        )
        return found[1] + b"{\\uc0%s}" % b"".join(b"\\u%d " % ord(each) for each in text)

    return IN_FONT.sub(in_unicode, content) if fonts else content


def _with_choice(field: bytes) -> bytes:
    """The state of a check box or a drop-down list. 25 stands for its default."""
    numbers = dict(re.findall(rb"\\(fftype|ffres|ffdefres)(\d+)", field))
    said = numbers.get(b"ffres", b"25")
    chosen = int(numbers.get(b"ffdefres", 0) if said == b"25" else said)
    if numbers.get(b"fftype") == b"1":
        return b"{%s}" % markup.checkbox(bool(chosen)).encode()
    entries = re.findall(rb"\{\\\*\\ffl\b ?([^{}]*)}", field)
    return b"{%s}" % entries[chosen] if chosen < len(entries) else field
