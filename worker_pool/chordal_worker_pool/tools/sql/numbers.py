"""Reads a column of a CSV file as numbers, if that is what it holds."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

Value = int | float | str | None
MISSING = {"", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
UNIT = re.compile(r"(?:[A-Z]{1,2}\$|[$€£¥₹%]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD)\b)")
SPACERS = " '\u2019\u00a0\u202f\u2009"
PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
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
LOCAL_DATE = re.compile(r"(\d\d?[-/. ]+\w{1,9}|[A-Za-z]{3,9} \d\d?)[-/., ]+(\d\d){1,2}\b")
LEAST_SHARE = 0.8


@dataclass(frozen=True)
class Column:
    kind: str
    values: Sequence[Value]
    notes: list[str] = field(default_factory=list)


def number(text: str, mark: str) -> int | float | None:
    """`mark` is the decimal mark. A leading zero makes a code, such as a postcode, not a number."""
    if PLAIN.fullmatch(text):
        return int(text)
    # Full-width digits and signs only: normalising all would turn 10² into 102.
    text = re.sub("[\uff01-\uff5e]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    text = UNIT.sub("", text).replace("\u2212", "-").strip()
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


def column(cells: Sequence[str], usual_mark: str, sure: bool) -> Column:
    """`usual_mark` decides a column such as 1,234 that reads both ways; `sure` if it is known."""
    own_mark = decimal_mark(cells)
    mark = own_mark or usual_mark
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    read = {cell: number(cell, mark) for cell in dict.fromkeys(filled)}
    strays = [cell for cell in filled if read[cell] is None]
    is_code = any(re.fullmatch("0[0-9]+", cell) for cell in strays) or (
        all(cell.isdigit() for cell in read) and any(len(cell) > 18 for cell in read)
    )
    if is_code or not filled or len(strays) > len(filled) * (1 - LEAST_SHARE) + 1e-9:
        return _text(cells, [] if is_code else strays, len(filled))
    units = sorted({unit for cell in read for unit in UNIT.findall(cell) if read[cell] is not None})
    if len(units) > 1:
        note = f"is text, since it mixes units: {', '.join(units)}."
        return Column("TEXT", [cell or None for cell in cells], [note])

    notes = []
    if units:
        notes.append(f"is in {units[0]}, which was left off its numbers.")
    if strays:
        notes.append(
            f'has text in {len(strays):,} of its cells, such as "{strays[0][:40]}". Leave those '
            "out of sums and comparisons with typeof(column) != 'text'."
        )
    if any(value in (math.inf, -math.inf) for value in read.values()):
        notes.append("holds infinite values. Leave them out with abs(column) < 1e308.")
    doubtful = next((c for c, v in read.items() if v is not None and re.search("[.,]", c)), None)
    if doubtful and not own_mark and not sure:
        notes.append(f'is ambiguous: "{doubtful}" was read as {read[doubtful]}.')
    values = [cell if read.get(cell, 0) is None else read.get(cell) for cell in cells]
    whole = not any(isinstance(value, float) for value in read.values())
    return Column("INTEGER" if whole else "REAL", values, notes)


def _text(cells: Sequence[str], strays: list[str], filled: int) -> Column:
    notes = []
    if strays and len(strays) <= filled / 2:
        notes.append(f'is text, since it holds cells such as "{strays[0][:40]}" among its numbers.')
    elif strays and all(map(LOCAL_DATE.match, strays[:100])):
        notes.append(f'has dates such as "{strays[0][:40]}", which sort and compare only as text.')
    return Column("TEXT", [cell or None for cell in cells], notes)
