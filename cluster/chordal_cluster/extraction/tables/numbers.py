"""Reads a number, however a table spells it."""

import math
import re
import unicodedata
from collections.abc import Sequence

CURRENCIES = "USD EUR GBP CHF JPY CAD AUD NZD CNY INR BRL MXN ZAR SEK NOK DKK PLN CZK HUF RON TRY"
UNIT = re.compile(
    r"[A-Z]{1,2}\$|[$£¥\u20a0-\u20bf%円元원]"
    rf"|(?<![^\W\d])(?:{CURRENCIES.replace(' ', '|')}|zł|Kč|Ft|TL|lei"
    r"|(?:kr|Rs|\u0440\u0443\u0431)\.?)(?![^\W\d])"
)
SPACERS = " '\u2019\u00a0\u202f\u2009"
PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
WITH_POINT = re.compile(rf"{PLAIN.pattern}\.[0-9]+")
SHAPES = {
    mark: re.compile(
        rf"[-+]?(?:(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{other}{SPACERS}][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}(?![0-9{other}]))"
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
UNGROUP = {
    mark: str.maketrans({mark: ".", **dict.fromkeys(other + SPACERS)})
    for mark, other in (".,", ",.")
}


class Exact(str):
    """A cell that was stored as a number, so that its decimal mark is known to be a point."""


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return any(number(text, mark) is not None for mark in ".,")


def number(text: str, mark: str) -> int | float | None:
    """`mark` is the decimal mark. A leading zero makes a code, such as a postcode, not a number."""
    if PLAIN.fullmatch(text):
        return int(text)
    mark = "." if isinstance(text, Exact) else mark
    if mark == "." and WITH_POINT.fullmatch(text):
        return float(text)
    # Full-width digits and signs only: normalising all would turn 10² into 102.
    text = re.sub("[\uff01-\uff5e]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    bare = re.sub("[\u2212\u25b2\u25b3]", "-", UNIT.sub("", text)).strip()
    if bare == "-" != text.strip():
        return 0  # Excel's accounting format writes it so.
    text = re.sub(r"(?<=[0-9][.,])[-\u2013]{1,2}$", "0", bare)
    text = re.sub(r"^\((.*)\)$|^(.*[0-9])-$|^-\s+(.*)", r"-\1\2\3", text)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return -math.inf if text[0] == "-" else math.inf
    if not SHAPES[mark].fullmatch(text):
        return None
    text = text.translate(UNGROUP[mark])
    if not text.lstrip("+-").isdigit():
        return float(text)
    return int(text) if len(text) < 21 and abs(int(text)) < 2**63 else float(text)


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The mark under which more of these cells are numbers, if there is one."""
    marked = [cell for cell in dict.fromkeys(cells) if len(cell) < 40 and re.search("[.,]", cell)]
    lead = sum(
        (number(cell, ".") is not None) - (number(cell, ",") is not None) for cell in marked[:2000]
    )
    return None if lead == 0 else "." if lead > 0 else ","
