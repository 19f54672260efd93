"""Respells dates as ISO 8601, which is what SQLite sorts, compares and calculates with.

General parsers fill in what is missing, and so find dates in version numbers and sizes.
"""

import datetime
import re
import unicodedata
from collections.abc import Mapping
from typing import Literal

Order = Literal["day", "month"]
"""Which of the two comes first."""
Readings = dict[Order, str]
ORDERS: tuple[Order, Order] = ("day", "month")

MONTH_NAMES = (
    "january januar janvier janv enero ene gennaio gen janeiro januari jan",
    "february februar février févr febrero febbraio fevereiro fev februari feb",
    "march märz mär mrz mars marzo março maart mrt mar",
    "april avril avr abril abr aprile apr",
    "may mai mayo maggio mag maio mei",
    "june juni juin junio giugno giu junho jun",
    "july juli juillet juil julio luglio lug julho jul",
    "august août agosto ago augustus aug",
    "september septembre septiembre settembre setembro set sept sep",
    "october oktober okt octobre octubre ottobre ott outubro out oct",
    "november novembre noviembre novembro nov",
    "december dezember dez décembre déc diciembre dicembre dic dezembro dec",
)
MONTHS = {name: n for n, names in enumerate(MONTH_NAMES, 1) for name in names.split()}
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?")
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
TIME = re.compile(
    r"(?:,? (?:at )?|t)(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt|[-+]\d\d:?\d\d)?$"
)
DOTTED = re.compile(r"\d\. ?\d\d?\. ?\d{4}")
"""No country writes such a date with its month first."""
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_NAME = r"(?P<month>[^\W\d_]{3,10})"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_GAP = r"(?: de | of |[-/., ]{1,2})"
CLEAR = [
    re.compile(each)
    for each in (
        r"(?P<year>\d{4})([-/.]) ?(?P<month>\d\d?)\2 ?(?P<day>\d\d?)\.?",
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
        rf"{_DAY}{_GAP}?{_NAME}{_GAP}?{_YEAR}",
        rf"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}{_GAP}{_DAY}",
        rf"{_NAME}{_GAP}(?P<year>\d{{4}})",
    )
]
# With a short year, 1.2.10 is more likely a version.
EITHER_WAY = re.compile(r"\d\d?([-/.]) ?\d\d?\1 ?\d{4}|\d\d?/\d\d?/\d\d|\d\d([-.])\d\d\2\d\d")


def readings(cell: str) -> Readings:
    """What a cell means in each order under which it is a date."""
    if len(cell) > 60:
        return {}
    if ISO.fullmatch(cell):
        return dict.fromkeys(ORDERS, cell)
    text = WEEKDAY.sub("", " ".join(unicodedata.normalize("NFKC", cell).lower().split()))
    time = ""
    if found := TIME.search(text):
        text, time = text[: found.start()], _time(found)
    dates: dict[Order, str | None] = {}
    if EITHER_WAY.fullmatch(text):
        first, second, year = re.findall(r"\d+", text)
        dates = {"day": _date(year, second, first), "month": _date(year, first, second)}
    elif found := next(filter(None, (each.fullmatch(text) for each in CLEAR)), None):
        dates = dict.fromkeys(ORDERS, _date(**found.groupdict()))
    return {order: date + time for order, date in dates.items() if date}


def only_day(text: str, order: Order | None) -> str | None:
    """Without its time. Null if it is no day, or could be two and `order` does not say which."""
    read = {first: date[:10] for first, date in readings(text).items() if len(date) >= 10}
    order = order or ("day" if DOTTED.search(text) else None)
    days = {read[order]} if order in read else set(read.values())
    return days.pop() if len(days) == 1 else None


def proven_orders(read: Mapping[str, Readings]) -> dict[Order, str]:
    """Each order that some cell can only be in, with that cell."""
    return {next(iter(each)): cell for cell, each in read.items() if len(each) == 1}


def _date(year: str, month: str, day: str = "") -> str | None:
    # The same window as strptime's.
    century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
    try:
        date = datetime.date(century + int(year), MONTHS.get(month) or int(month), int(day or 1))
    except ValueError:
        return None
    return date.isoformat() if day else date.isoformat()[:7]


def _time(found: re.Match[str]) -> str:
    hour, minute, second, fraction, half, zone = found.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    zone = "Z" if zone.isalpha() else zone and f"{zone[:3]}:{zone[-2:]}"
    return f" {hours:02}:{minute}:{second or '00'}{fraction}{zone}"
