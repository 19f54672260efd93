"""The text of a value in a sheet or a chart, given its number format."""

import datetime
import functools
import re

from chordal_cluster.extraction.tables.numbers import UNIT, Exact

LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*]|\[[^]]*]|[_*].|([^\0-\x7f]|\$)')
EPOCH = datetime.datetime(1899, 12, 30)


class Worded(Exact):
    """A number that its format shows with words, such as `kg` or `Cr`."""

    words: str


def shown(value: object, style: str = "") -> str:
    """`style` is the cell's number format."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return number(value, style)
        case datetime.datetime():
            rounded = value + datetime.timedelta(milliseconds=500)
            return rounded.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case datetime.timedelta():
            minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value).replace("_x000D_", "").replace("\r\n", "\n").replace("\u00a0", " ").strip()


def number(value: float, style: str) -> str:
    """Unrounded. A style counts where it adds meaning: a percentage, a currency, or a code."""
    sections = style.split(";")
    found = _digits(value, style)
    if words := _words(sections[min(value < 0, len(sections) - 1)]):
        (found := Worded(found)).words = words
    return found


def _digits(value: float, style: str) -> Exact:
    is_percentage, currency, code = _meaning(style)
    if is_percentage:
        return Exact(f"{value * 100:.15g}%")
    digits = str(value) if isinstance(value, int) else f"{value:.15g}"
    if code and digits.isdigit() and len(digits) <= code.count("0"):
        padded = iter(digits.zfill(code.count("0")))
        return Exact(re.sub("0", lambda _: next(padded), code))
    if currency.endswith(("$", "£", "€", "¥")):
        return Exact(re.sub("^-?", lambda sign: sign[0] + currency, digits))
    return Exact(f"{digits} {currency}".strip())


def serial_or_number(value: float, style: str) -> str:
    """For a value whose library has not yet told dates from numbers."""
    if re.search("(?i)[dy]", LITERAL.sub("", style)) and 0 < value < 2**21:
        return shown(EPOCH + datetime.timedelta(days=value))
    return number(value, style)


@functools.lru_cache(1000)
def _words(section: str) -> str:
    words = UNIT.sub("", _literal(section)).strip(" ()-")
    return words if re.search(r"[^\W\d_]", words) else ""


def _literal(section: str) -> str:
    return "".join(piece for found in LITERAL.findall(section) for piece in found)


@functools.lru_cache(1000)
def _meaning(style: str) -> tuple[bool, str, str]:
    section = style.partition(";")[0]
    currency, code = UNIT.search(_literal(section)), re.sub(r'[\\"]', "", style)
    is_code = re.fullmatch(r"0[-0 ]{0,30}0", code)
    return "%" in LITERAL.sub("", section), currency[0] if currency else "", code * bool(is_code)
