"""Word, Excel and OpenDocument files."""

import io
import zipfile

import openpyxl

from harness.files.ole import compound_file

OOXML = "http://schemas.openxmlformats.org"
WORD = f"{OOXML}/wordprocessingml/2006/main"
RELATIONS = f"{OOXML}/officeDocument/2006/relationships"
PREFIXES = (
    f'xmlns="{WORD}" xmlns:w="{WORD}" xmlns:r="{RELATIONS}" '
    f'xmlns:m="{OOXML}/officeDocument/2006/math" xmlns:a="{OOXML}/drawingml/2006/main" '
    f'xmlns:c="{OOXML}/drawingml/2006/chart" xmlns:o="urn:schemas-microsoft-com:office:office"'
)
ODF = "urn:oasis:names:tc:opendocument:xmlns"
LOCKED = compound_file({"EncryptionInfo": b"x", "EncryptedPackage": b"x"})


def zipped(parts):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return out.getvalue()


def run(text, properties=""):
    return f'<r><rPr>{properties}</rPr><t xml:space="preserve">{text}</t></r>'


def paragraph(text, style="Normal", properties=""):
    return f'<p><pPr><pStyle w:val="{style}"/>{properties}</pPr>{run(text)}</p>'


def document(*blocks, styles="", files=None, **parts):
    """Each of `parts`, such as `header`, is that part's XML. `files` are by relationship id."""
    roots = {"header": "hdr", "footer": "ftr", "chart": "c:chartSpace"}
    heading = '<style w:type="paragraph" w:styleId="H1"><name w:val="heading 1"/></style>'
    parts |= {"styles": heading + styles, "document": f"<body>{''.join(blocks)}</body>"}
    made = {
        f"{kind}.xml": f"<{roots.get(kind, kind)} {PREFIXES}>{inner}</{roots.get(kind, kind)}>"
        for kind, inner in parts.items()
    } | (files or {})
    relations = "".join(
        f'<Relationship Id="{name}" Type="{RELATIONS}/{name.partition(".")[0]}" Target="{name}"/>'
        for name in made
    )
    listing = (
        f'<Relationships xmlns="{OOXML}/package/2006/relationships">{relations}</Relationships>'
    )
    made["_rels/document.xml.rels"] = listing
    return zipped({f"word/{name}": content for name, content in made.items()})


def workbook(cells=None, styles=None, change=None, **sheets):
    """`cells` and `styles` are by address, in the last sheet, which `change` is given too."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for address, value in (cells or {}).items():
        sheet[address] = value
    for address, style in (styles or {}).items():
        sheet[address].number_format = style
    if change:
        change(sheet)
    book.save(out := io.BytesIO())
    return out.getvalue()


def open_document(kind, body, styles="", pages="", files=None):
    """`kind` is text or spreadsheet."""
    names = {name: name for name in ("office", "text", "table", "style", "form")}
    names |= {"draw": "drawing", "fo": "xsl-fo-compatible"}
    prefixes = " ".join(f'xmlns:{prefix}="{ODF}:{name}:1.0"' for prefix, name in names.items())
    prefixes += ' xmlns:xlink="http://www.w3.org/1999/xlink"'

    def part(root, inner):
        return f"<office:document-{root} {prefixes}>{inner}</office:document-{root}>"

    styles = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    body = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    parts = {
        "mimetype": f"application/vnd.oasis.opendocument.{kind}",
        "content.xml": part("content", styles + body),
        "styles.xml": part("styles", f"<style:master-page>{pages}</style:master-page>"),
    }
    return zipped(parts | (files or {}))


def text_style(name, properties, family="text"):
    inner = f"<style:text-properties {properties}/>"
    return f'<style:style style:name="{name}" style:family="{family}">{inner}</style:style>'
