"""Shows a model's text as Markdown that loses nothing, loads nothing and hides no address."""

import functools
import re
from collections.abc import Callable, Sequence
from html import unescape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from chordal.views import transcript
from chordal_schemas.text import excerpt

LONGEST = 500_000
MARKS = re.compile(r"[\s*+\-|:#`~=.)]")
"""All that may stand for layout."""
LINK = re.compile(
    r"\[([^\[\]\n]{1,300})\]\(((?:https?://|mailto:|tel:)[^\s()<>]{1,2000})\)"
    r"|<?(https?://[^\s()<>]{0,2000}[\w/=])>?"
)


def render(value: object, may_link: Callable[[str], bool] | None = None) -> Markup:
    """Links are left as they were written, unless `may_link` says which can be followed."""
    if not isinstance(value, str):
        return verbatim(value)
    text = excerpt(value, LONGEST)
    shown = _parser().render(text)
    # A row with more cells than its table's header, for one, would lose them.
    read = unescape(re.sub(r"<[^>]*>", "", re.sub(r'<li value="(\d+)">', r"\1", shown)))
    if MARKS.sub("", read) != MARKS.sub("", text) or _has_sign(text):
        return verbatim(text)
    return Markup(_parser().render(text, {"may_link": may_link}) if may_link else shown)


def _has_sign(text: str) -> bool:
    """As in "# of rows: 5", or in a "- 5 EUR" that is no list's item."""
    items = re.findall(r"(?m)^ *[-+] +(\S)", text)
    return bool(re.search(r"(?m)^ *# of ", text)) or (len(items) == 1 and items[0].isdigit())


def verbatim(value: object) -> Markup:
    form = '<p class="said">{}</p>' if isinstance(value, str) else '<pre tabindex="0">{}</pre>'
    return Markup(form).format(excerpt(transcript.pretty(value), LONGEST))


@functools.cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    parser.disable(["image", "link", "autolink", "reference", "escape", "entity", "blockquote"])
    parser.inline.ruler.before("emphasis", "plain_marks", _plain_marks)
    for name, rule in RULES.items():
        parser.add_render_rule(name, rule)
    return parser


def _plain_marks(state: StateInline, silent: bool) -> bool:
    """Underscores stay, as in __init__.py. So do the stars of 2*3*4, (a+b)*c and *.py."""
    marks = re.compile(r"_+|\*+").match(state.src, state.pos, state.posMax)
    if not marks:
        return False
    before, after = (
        state.src[max(marks.start() - 1, 0) : marks.start()],
        state.src[marks.end() : marks.end() + 2],
    )
    is_product = re.match(r"[0-9A-Za-z)\]]", before) and re.match(r"[0-9A-Za-z(\[]|-\d", after)
    is_pattern = before == "/" or after.startswith("/") or re.match(r"\.\w", after)
    if not ("_" in marks[0] or is_product or is_pattern):
        return False
    state.pending += "" if silent else marks[0]
    state.pos = marks.end()
    return True


def _item(renderer: Any, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    """It keeps the number that it was written with."""
    return f'<li value="{tokens[at].info}">' if tokens[at].info else "<li>"


def _code(renderer: Any, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    label = tokens[at].info.strip() and Markup("<small>{}</small>").format(tokens[at].info)
    return f'{label}<pre tabindex="0"><code>{escape(tokens[at].content)}</code></pre>'


def _heading(renderer: Any, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    """Its level would not fit among the page's own headings."""
    return '<p class="title">' if tokens[at].nesting > 0 else "</p>"


def _cell(renderer: Any, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    """The console's policy forbids `style`."""
    is_right = "right" in str(tokens[at].attrGet("style"))
    return f"<{tokens[at].tag}{' class=number' * is_right}>"


def _text(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    text, parts, end = tokens[at].content, [], 0
    for found in LINK.finditer(text) if env.get("may_link") else ():
        label, address = found[1], found[2] or found[3]
        if env["may_link"](address):
            form = '<a href="{0}" rel="noreferrer" target="_blank">{1}</a>'
        else:
            form = "{1} ({0})" if label and label != address else "{0}"
        parts += [escape(text[end : found.start()]), Markup(form).format(address, label or address)]
        end = found.end()
    return "".join([*parts, escape(text[end:])])


RULES: dict[str, Callable[..., str]] = {
    "list_item_open": _item,
    "fence": _code,
    "code_block": _code,
    "heading_open": _heading,
    "heading_close": _heading,
    "th_open": _cell,
    "td_open": _cell,
    "text": _text,
}
