"""The characters that the fonts Symbol and Wingdings draw in place of letters."""

import re

from chordal_cluster.extraction import markup

LATIN = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
GREEK = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖαβχδεφγηιϕκλμνοπθρστυϖωξψζ"
FONTS = {
    "symbol": {code: chr(code) for code in range(0x20, 0x40)}
    | dict(zip(map(ord, LATIN), GREEK, strict=True))
    | dict(zip(b"\xa3\xa5\xac\xad\xae\xaf\xb0\xb1\xb3\xb4", "≤∞←↑→↓°±≥\u00d7", strict=True))
    | dict(zip(b"\xb7\xb8\xb9\xba\xbb\xd2\xd3\xd4\xd6\xd7\xde\xe5", "•÷≠≡≈®©™√·⇒∑", strict=True)),
    "wingdings": dict(zip(b" oqr\xa8x\xfd\xfe\xfb\xfc", " ☐☐☐☐☒☒☑✗✓", strict=True))
    | dict(zip(b"\xdf\xe0\xe7\xe8\xe1\xe2\xe9\xeaJL(*", "←→←→↑↓↑↓☺☹☎✉", strict=True))
    | dict.fromkeys(b"lnuv\x9f\xa7\xd8", "•"),
    "wingdings 2": dict(zip(b" OPQRST\xa3*", " ✗✓☒☑☒☒☐☐", strict=True)),
}
UNNAMED = FONTS["symbol"] | {code: each for code, each in FONTS["wingdings"].items() if code > 0x9E}
"""Where the font is not known. The two hardly share the codes that are in use."""
PRIVATE = re.compile("[\uf020-\uf0ff]")


def is_symbol_font(font: str) -> bool:
    return bool(re.fullmatch(r"(?i)symbol|w(ing|eb)dings( \d)?", font))


def in_font(text: str, font: str) -> str:
    known = FONTS.get(font.lower(), {} if font else UNNAMED)
    return "".join(
        (known.get(ord(each) & 0xFF) or markup.unread("symbol"))
        if ord(each) < 0x100 or PRIVATE.match(each)
        else each
        for each in text
    )


def in_any_font(text: str, font: str = "") -> str:
    """Programs also save these characters among those that Unicode leaves for private use."""
    return PRIVATE.sub(lambda found: in_font(found[0], font), text)


def bullet(text: str, font: str) -> str:
    """A dash, unless it is a box or a tick, which says something."""
    shown = in_font(text, font) if is_symbol_font(font) else in_any_font(text)
    return shown if shown in (*"☐☒☑✓✔✗✘",) else "-"
