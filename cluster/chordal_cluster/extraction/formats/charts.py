"""A chart of Word, PowerPoint or Excel: a marker for its drawing, then its figures."""

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import cell_values
from chordal_cluster.extraction.formats.archive import (
    Archive,
    Element,
    Related,
    reference,
    words_in,
)

MOST_POINTS = 200


def text(archive: Archive, related: dict[str, Related], chart: Element, figures: bool) -> str:
    """`chart` is the element that refers to it."""
    if (found := related.get(reference(chart))) is None:
        return markup.unread("chart")
    root = archive.xml(found.part)
    title = root.find("{*}chart/{*}title")
    lines = [markup.unread("chart", "" if title is None else words_in(title))]
    for series in root.iter("{*}ser") if figures else []:
        labels, values = _points(series, "cat", "xVal"), _points(series, "val", "yVal")
        if 0 < len(values) <= MOST_POINTS:
            pairs = (f"{labels.get(i, i + 1)} = {value}" for i, value in values.items())
            lines.append(f"{series.findtext('{*}tx//{*}v') or 'Series'}: {'; '.join(pairs)}")
    return "\n".join(lines)


def _points(series: Element, *names: str) -> dict[int, str]:
    found: dict[int, str] = {}
    for name in names:
        style = series.findtext(f"{{*}}{name}//{{*}}formatCode") or ""
        for point in series.iterfind(f"{{*}}{name}//{{*}}pt"):
            found.setdefault(int(point.get("idx")), _shown(point.findtext("{*}v") or "", style))
    return found


def _shown(value: str, style: str) -> str:
    try:
        return cell_values.serial_or_number(float(value), style)
    except ValueError:
        return value
