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
    """Labels may have several levels, the innermost first. An outer one holds until the next."""
    found: dict[int, str] = {}
    for data in (each for name in names for each in series.iterfind(f"{{*}}{name}")):
        style = data.findtext(".//{*}formatCode") or ""
        for level in data.findall(".//{*}lvl") or [data]:
            points = level.iterfind(".//{*}pt")
            own = {int(e.get("idx")): _shown(e.findtext("{*}v") or "", style) for e in points}
            outer = ""
            for i, inner in found.items():
                found[i] = f"{(outer := own.get(i, outer))} {inner}"
            found = found or own
    return found


def _shown(value: str, style: str) -> str:
    try:
        return cell_values.serial_or_number(float(value), style)
    except ValueError:
        return value
