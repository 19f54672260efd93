"""PDFs, written as the operators that draw them."""

import io

from PIL import Image

SCAN = "q 612 0 0 792 0 0 cm /Picture Do Q"
LOGO = "q 60 0 0 60 500 700 cm /Picture Do Q"


def text(x, y, words, size=10, font="Sans"):
    return f"BT /{font} {size} Tf {x} {y} Td ({words}) Tj ET "


def rows(*lines, columns=(50, 200, 300, 400), top=700):
    """Each cell starts at its column. An empty one is not drawn."""
    cells = (
        (x, top - 14 * n, e)
        for n, row in enumerate(lines)
        for x, e in zip(columns, row, strict=False)
    )
    return "".join(text(*each) for each in cells if each[2])


def pdf(*pages, annotations=(), page="", catalog="", unicode=""):
    """`annotations` are on the first page. The font Other draws `unicode` for A, B, C and so on."""
    pairs = "".join(f"<{65 + n:02X}> <{ord(e):04X}> " for n, e in enumerate(unicode))
    mapping = f"{len(unicode)} beginbfchar {pairs} endbfchar"
    objects = [None, None, _stream(mapping)]
    objects.append(
        _stream(
            "80>",
            "/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8"
            "/Filter/ASCIIHexDecode",
        )
    )

    def add(body):
        objects.append(body)
        return f"{len(objects)} 0 R"

    added = " ".join(add(f"<</Type/Annot {each}>>") for each in annotations)
    fonts = {"Sans": "Helvetica", "Mono": "Courier", "Other": "Courier/ToUnicode 3 0 R"}
    listed = "".join(
        f"/{name}<</Type/Font/Subtype/Type1/BaseFont/{e}>>" for name, e in fonts.items()
    )
    resources = f"/Resources<</Font<<{listed}>>/XObject<</Picture 4 0 R>>>>"
    kids = [
        add(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{resources}{page}"
            f"/Annots[{'' if number else added}]/Contents {add(_stream(each))}>>"
        )
        for number, each in enumerate(pages)
    ]
    form = f"/AcroForm<</Fields[{added}]>>" if "/Widget" in "".join(annotations) else ""
    objects[0] = f"<</Type/Catalog/Pages 2 0 R{form}{catalog}>>"
    objects[1] = f"<</Type/Pages/Kids[{' '.join(kids)}]/Count {len(kids)}>>"
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode("latin-1")


def _stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>\nstream\n{content}\nendstream"


def image(kind="PNG", pages=1):
    first, *rest = (Image.new("L", (40, 40), 50 * n) for n in range(pages))
    first.save(
        out := io.BytesIO(), kind, **({"save_all": True, "append_images": rest} if rest else {})
    )
    return out.getvalue()
