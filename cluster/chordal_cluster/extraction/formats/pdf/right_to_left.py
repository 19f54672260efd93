"""Puts Hebrew and Arabic in reading order. A PDF has them as drawn, and PDFium reorders some."""

import re
import unicodedata
from dataclasses import replace

from chordal_cluster.extraction.formats.pdf.characters import Character

LETTER = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
ALEFS = "\u0622\u0623\u0625\u0627"
BRACKETS = ("()", "[]", "«»")
SPACE = 0.15
"""In font sizes."""
DIRECTIONS = {"R": "R", "AL": "R", "L": "L", "EN": "D", "AN": "D", "ET": "D", "CS": "S", "ES": "S"}
"""Right to left, left to right, a digit, or a separator of digits."""


def in_reading_order(found: list[Character], is_page_rtl: bool) -> list[Character]:
    """With its spaces written out."""
    letters = _from_the_left(found)
    kinds = "".join(DIRECTIONS.get(unicodedata.bidirectional(e.text[0]), "n") for e in letters)
    starts_right = is_page_rtl and kinds.rstrip("nS").endswith("R")
    is_rtl = starts_right or kinds.count("R") >= kinds.count("L")
    for run in re.finditer("L(?:[^R]*[LD])?|D(?:S?D)*" if is_rtl else "R(?:[^L]*R)?", kinds):
        letters[run.start() : run.end()] = letters[run.start() : run.end()][::-1]
    letters = letters[::-1] if is_rtl else letters
    # PDFium mirrors only some brackets. One that opens comes first of its pair.
    for pair in BRACKETS:
        brackets = [each for each in letters if each.text in (*pair,)]
        for number, each in enumerate(brackets if len(brackets) % 2 == 0 else []):
            each.text = pair[number % 2]
    return letters


def _from_the_left(found: list[Character]) -> list[Character]:
    letters: list[Character] = []
    for each in sorted(found, key=lambda each: each.left + each.right):
        last = letters[-1] if letters else None
        is_mark = unicodedata.category(each.text[0]) == "Mn"
        if last and (is_mark or (last.left, last.right) == (each.left, each.right)):
            # PDFium has reversed a ligature's letters, unless it has spelled out lam-alef itself.
            is_reversed = not is_mark and LETTER.match(each.text) and each.text not in ALEFS
            last.text = each.text + last.text if is_reversed else last.text + each.text
            continue
        if last and each.left - last.right > each.size * SPACE:
            letters.append(replace(last, text=" "))
        letters.append(replace(each))
    return letters
