"""The few declarations of a page's own CSS that change what it says."""

import contextlib
import re

from cssselect import SelectorError
from lxml.cssselect import CSSSelector

from chordal_cluster.extraction.formats.archive import Element

DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|text-decoration|vertical-align|list-style|font-family"
    r"|grid-template-columns|content)(?:-line|-type)?\s*:\s*([^;!]*)(!)?",
    re.IGNORECASE,
)
NOT_ON_A_DESK = re.compile(
    r"@media(?=[^{}]*(?:print|max-))[^{}]*\{(?:[^{}]*+\{[^{}]*+})*+[^{}]*+}|/\*.*?(?:\*/|\Z)",
    re.DOTALL,
)
MOST_RULES = 500
Style = dict[str, str]
"""What `::before` and `::after` add is under those names."""


def styles(root: Element) -> dict[Element, Style]:
    """A later rule wins, unless an earlier one is `!important`. Specificity is not weighed."""
    sheets = NOT_ON_A_DESK.sub("", "\n".join(each.text or "" for each in root.iter("style")))
    words = {word for each in root.xpath("//@class|//@id") for word in each.split()}
    rules = [
        (selector, declared)
        for *_, selectors, body in (
            ("", *rule.split("{")) for rule in sheets.split("}") if "{" in rule
        )
        if (declared := DECLARATION.findall(body))
        for selector in selectors.rpartition(";")[2].replace("<!--", "").split(",")
        if words.issuperset(re.findall(r"[.#]([\w-]+)", selector))
    ]
    applied = []
    for selector, declared in rules[:MOST_RULES]:
        plain, *side = re.split(r"::?(before|after)\s*$", selector)
        if side:
            declared = [(side[0], *rest) for name, *rest in declared if name == "content"]
        with contextlib.suppress(SelectorError):
            applied += [(each, declared) for each in CSSSelector(plain, translator="html")(root)]
    applied += [
        (each, DECLARATION.findall(each.get("style"))) for each in root.xpath("//*[@style]")
    ]
    found: dict[Element, Style] = {}
    for is_important in (False, True):
        for element, declared in applied:
            own = {
                n.lower(): value.strip()
                for n, value, mark in declared
                if bool(mark) == is_important
            }
            found.setdefault(element, {}).update(own)
    return found


def added(style: Style, side: str) -> str:
    """The text that it puts before or after an element. Icons and counters are left out."""
    found = re.fullmatch(r"""(["'])([^\\"']*)\1""", style.get(side, ""))
    return found[2] if found else ""
