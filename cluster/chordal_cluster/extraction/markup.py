"""How every reader writes what plain text lacks: tables, corrections, powers and gaps."""

import re
from collections.abc import Iterable, Sequence

from chordal_cluster.extraction.tables import numbers
from chordal_schemas.text import clip

PLAIN = "0123456789+-\u2212\u2013=() "
RAISED = str.maketrans(PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ ")
LOWERED = str.maketrans(PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ ")
SAME_WHEN_RAISED = re.compile(r"st|nd|rd|th|[eè](r|re|me)?|[oaºª]|TM|\W*|\[.*]")
UNREAD = re.compile(r'\[Not read: ([a-z ]+)(?: "[^"\n]*")?]')
ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
LONGEST_LINK = 500
LONGEST_NESTED = 1000
"""Of a row that holds a table, and is still written as a row."""
LONGEST_REPEAT = 200
"""Of a cell's text, in the other rows that the cell spans."""


def raised(text: str) -> str:
    return text if SAME_WHEN_RAISED.fullmatch(text.strip()) else _shifted(text, RAISED, "^({})")


def lowered(text: str) -> str:
    return _shifted(text, LOWERED, "_({})")


def _shifted(text: str, characters: dict[int, int], otherwise: str) -> str:
    is_possible = all(ord(each) in characters for each in text)
    return text.translate(characters) if is_possible else _around(text, otherwise)


def struck(text: str) -> str:
    return "\n".join(_around(line, "~~{}~~") for line in text.split("\n"))


def styled(text: str, is_raised: bool, is_lowered: bool, is_struck: bool) -> str:
    text = raised(text) if is_raised else lowered(text) if is_lowered else text
    return struck(text) if is_struck else text


def joined(pieces: Iterable[str]) -> str:
    """A correction is kept apart from what it replaces, as the eye keeps it."""
    found = [""]
    for piece in filter(None, pieces):
        touches = found[-1].endswith("~~") and piece[0].isalnum()
        found.append(f" {piece}" if touches else piece)
    return "".join(found)


def _around(text: str, pattern: str) -> str:
    words = text.strip()
    return text.replace(words, pattern.format(words), 1) if words else text


def link(text: str, address: str) -> str:
    address = address.strip().replace(" ", "%20")
    is_web = re.fullmatch(r"https?://\S+", address) and len(address) <= LONGEST_LINK
    if not is_web or "\n" in text.strip() or text.strip().strip("/") == address.strip("/"):
        return text
    return text.replace(words, f"[{words}]({address})", 1) if (words := text.strip()) else text


def unread(what: str, name: str = "") -> str:
    """Stands where something could not be read. Each becomes a warning too."""
    name = clip(" ".join(name.replace('"', "'").split()), 300)
    return f'[Not read: {what} "{name}"]' if name else f"[Not read: {what}]"


def comment(text: str, author: str = "") -> str:
    by = f" by {author.strip()}" if author.strip() else ""
    return f"[Comment{by}: {' '.join(text.split())}]"


def text_box(text: str) -> str:
    return f"[Text box: {text}]"


def numeral(number: int, style: str) -> str:
    """`style` is a name such as upperRoman or lower_alpha."""
    style, text = style.lower(), ""
    if not 0 < number < 4000 or not re.fullmatch(
        "(upp|low)er[-_]?(roman|alpha|letter|latin)", style
    ):
        return f"{number:02}" if style == "decimalzero" else str(number)
    if "roman" in style:
        for value, letters in ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    else:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    return text.upper() if "upper" in style else text


def checkbox(is_checked: bool) -> str:
    return "[x]" if is_checked else "[ ]"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Tables also lay pages out. Such a one, or such a row, gives way to what it holds."""
    width = max(map(len, rows), default=0)
    rows = [[*(cell.strip() for cell in row), *[""] * (width - len(row))] for row in rows]
    has_columns = len({i for row in rows for i, cell in enumerate(row) if cell}) > 1
    is_nested = [any(re.search(r"(?m)^\| ", cell) for cell in row) for row in rows]
    has_data = any(sum(map(bool, row)) > 1 for row, e in zip(rows, is_nested, strict=True) if not e)
    lines = []
    for row, has_table in zip(rows, is_nested, strict=True):
        is_small = has_data and sum(map(len, row)) < LONGEST_NESTED
        if has_columns and any(row) and (is_small or not has_table):
            lines.append(table_row([re.sub(r"\s*\n\s*", "<br>", cell) for cell in row]))
        elif any(row):
            lines.append("\n{}\n".format("\n\n".join(filter(None, row))))
    return "\n".join(lines)


def table_row(cells: Iterable[str]) -> str:
    return "| {} |".format(" | ".join(cell.replace("|", "\\|") for cell in cells))


def repeated(cell: str) -> str:
    """For the rows below a merged cell. A number is not repeated, or sums would count it twice."""
    return "" if len(cell) < 40 and numbers.is_number(cell) else clip(cell, LONGEST_REPEAT)


def tidy(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip("\n")
