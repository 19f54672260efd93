"""Names the slips of typing and pasting that a parser's own message leaves a person to guess."""

import itertools
import re

ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u3000\ufeff]"
SPACED_KEY = re.compile(rf"(?:-|[\w-]+: ?)?{ODD_SPACE}")
SPACE = "a no-break or invisible space, which YAML and JSON take for text. Type a plain space"
FENCE = "a Markdown fence. Remove the lines with ```, and any text outside them"
IN_YAML = {
    " *(?:```|~~~)": FENCE,
    f" *(?:- +)?{SPACED_KEY.pattern}": SPACE,
    " *(?://|/\\*)": "a comment of another language. JSON has no comments, and YAML's start with #",
    " *(?:- +)?[\\w-]+\uff1a": "a full-width colon. Type a plain one",
    f".*{ODD_SPACE}": SPACE,
}
"""By how a line starts."""
IN_JSON = {
    "```": FENCE,
    ODD_SPACE: SPACE,
    "//|/\\*|#": "a comment, which JSON does not allow. Remove it",
    "[\u2018\u2019\u201c\u201d\u201e']": 'a curly or single quote. JSON needs "',
    r",?\s*[]}]": "a comma too many, or a missing value",
    r"\Z": "nothing more in the file",
    "True|False|None": "a word of Python's. JSON has true, false and null",
}
"""By what stands where the parser stopped."""


def in_yaml(name: str, text: str, line: int) -> list[str]:
    """The slip, if any, at or just before a line that has failed. Far from it, one may be meant."""
    lines = text.split("\n")
    near = [i for i in (line - 1, line - 2, line - 3, line) if 0 <= i < len(lines)]
    fences = [i for i, each in enumerate(lines[:5000]) if each.startswith(("```", "~~~"))]
    slips = (
        (i, what) for i in [*fences, *near] for e, what in IN_YAML.items() if re.match(e, lines[i])
    )
    return [f"{name}:{i + 1}: this line has {what}." for i, what in itertools.islice(slips, 1)]


def in_json(text: str, position: int) -> str:
    """A sentence to add to the parser's, if there is one to add."""
    rest = "```" if re.search("(?m)^```", text[:5000]) else text[position : position + 100]
    found = (what for pattern, what in IN_JSON.items() if re.match(pattern, rest))
    return next((f" There is {what}." for what in found), "")
