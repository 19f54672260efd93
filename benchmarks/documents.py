"""The time and memory to read each format at a usual size and ten times that, and to refuse one."""

import io
import os
import resource
import subprocess
import sys
import tempfile
from email.message import EmailMessage
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import pptx
import xlwt

from harness.files import office
from harness.files.pdf import pdf, rows

MB = 2**20
MEMORY_CAP = 1024 * MB
MEASURE = """
import sys, time
from chordal_cluster.extraction import formats
content, began = open(sys.argv[1], "rb").read(), time.monotonic()
try:
    said = f"{len(formats.read(formats.of(sys.argv[1], content), content).text):,} characters"
except formats.Unreadable as why:
    said = str(why)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(f"{time.monotonic() - began:.1f} s, {int(peak) // 1024} MB", said, sep="\\n")
"""


def sentences(pages):
    return [
        f"Clause {n} says that {n * 7919 % 10007} euros are due within a month."
        for n in range(pages * 50)
    ]


def cells(count):
    return [[f"item {n}", n * 7919 % 10007, n / 8, "paid", n % 97] for n in range(count)]


def of_pdf(pages):
    lines = iter(sentences(pages))
    return pdf(*(rows(*([next(lines)] for _ in range(40)), *cells(10)) for _ in range(pages)))


def of_pptx(slides):
    deck, lines = pptx.Presentation(), iter(sentences(slides))
    for _ in range(slides):
        for shape in deck.slides.add_slide(deck.slide_layouts[1]).placeholders:
            shape.text = "\n".join(next(lines) for _ in range(3))
    deck.save(out := io.BytesIO())
    return out.getvalue()


def of_xls(count):
    sheet = (book := xlwt.Workbook()).add_sheet("Sales")
    for y, row in enumerate(cells(count)):
        for x, value in enumerate(row):
            sheet.write(y, x, value)
    book.save(out := io.BytesIO())
    return out.getvalue()


def tagged(tag, texts):
    return "".join(f"<{tag}>{each}</{tag}>" for each in texts)


def of_ods(count):
    made = (
        tagged("table:table-cell", (tagged("text:p", [e]) for e in row)) for row in cells(count)
    )
    return office.open_document(
        "spreadsheet", tagged("table:table", [tagged("table:table-row", made)])
    )


def of_eml(pages):
    (mail := EmailMessage()).set_content(
        tagged("p", sentences(pages)), subtype="html", cte="base64"
    )
    return mail.as_bytes()


FORMATS = {
    "pdf": (50, "pages", of_pdf),
    "docx": (50, "pages", lambda n: office.document(*map(office.paragraph, sentences(n)))),
    "odt": (50, "pages", lambda n: office.open_document("text", tagged("text:p", sentences(n)))),
    "rtf": (50, "pages", lambda n: b"{\\rtf1 %s}" % "\\par ".join(sentences(n)).encode()),
    "eml": (50, "pages", of_eml),
    "pptx": (40, "slides", of_pptx),
    "xlsx": (5000, "rows", lambda n: office.workbook(Sales=cells(n))),
    "xls": (5000, "rows", of_xls),
    "ods": (5000, "rows", of_ods),
}
REFUSED = {
    "pptx that unpacks to 400 MB": lambda: office.zipped(
        {"ppt/presentation.xml": b"<p/>" * 100 * MB}
    ),
    "ods that unpacks to 400 MB": lambda: office.open_document("spreadsheet", "<p/>" * 100 * MB),
    "eml nested 100,000 deep": lambda: b"Content-Type: message/rfc822\n\n" * 100_000,
}


def measured(ending, content):
    """Under the cap, in a new process, with the import of its libraries."""
    with tempfile.NamedTemporaryFile(suffix=f".{ending}") as file:
        file.write(content)
        file.flush()
        return subprocess.check_output(
            [sys.executable, "-W", "ignore", "-c", MEASURE, file.name],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
            text=True,
        ).splitlines()


def main():
    print("| format | usual size | reading it | ten times that | its text |\n" + "|---" * 5 + "|")
    for ending, (size, unit, make) in FORMATS.items():
        (usual, _), (large, text) = (measured(ending, make(size * times)) for times in (1, 10))
        print(f"| .{ending} | {size:,} {unit} | {usual} | {large} | {text} |", flush=True)
    for name, make in REFUSED.items():
        print(f".{name}:", *measured(name.partition(" ")[0], make()))


if __name__ == "__main__":
    main()
