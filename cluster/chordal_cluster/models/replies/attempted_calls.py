"""Tells a reply that tries to call a tool, in any dialect, from an answer.

Only a chat template's markup, or a call with nothing around it, is sure to be a call. Anything else
in the shape of one may as well be code or a summary, and only the model can say which.
"""

import re
from collections.abc import Collection, Mapping

from chordal_cluster.models.replies import loose_json

Tools = Mapping[str, Collection[str]]
"""The names of each tool's parameters."""
REACH = 200
CALL = r"(?:tool|func|call|invo[ck]|python_tag|plugin|recipient|start_action)"
NAME_KEY = r"(?:(?:tool|function|recipient)[ _]?)?(?:name|tool|function|action|command)"
ARGUMENTS_KEY = r"(?:(?:tool|function|action)[ _]?)?(?:arg(?:ument)?s|param(?:eter)?s|inputs?)"

QUOTE = re.compile(
    r"(?s:(`{3,6}+|~~~)(?!tool_).*?\1)|(?<!`)``?[^`\n]++``?|^> .*|(?<!\S)\"<[^>]{1,40}>.*",
    re.MULTILINE,
)
TOKEN = (
    r"(?:(?:tool|function)[_\u2581](?:call|use|sep)|TOOLCALL|tools_prefix|python_(?:tag|start)"
    r"|START_ACTION|action_start)"
)
MARKUP = re.compile(
    rf"(?:<(?!/)[^<>\s]{{0,20}}?{TOKEN}[^<>\s]{{0,20}}>|\[TOOL_[A-Z]++]|```tool_\w++)"
    r"(?:\s*+(?:[{\[]|<(?!/))|\n?(?P<a>\w[\w-]*+)[\w.:]*+\s*+(?:[({\[<]|\Z))"
    r"|<[^<>\s]{0,12}?(?:function|invoke)(?:=| name=)\"?(?P<b>[\w-]++)\"?>\s*+[<{]"
    r"|to=functions\.(?P<c>[\w-]++)"
)
"""A template's token and the start of what it holds. It is a call even of no known tool."""
JSON_NAME = re.compile(r'"(?:tool_)?name": ?"([\w-]++)"')
JSON_CALL = re.compile(rf'{JSON_NAME.pattern},\s*+"(?:arguments|parameters)":')

# What comes before a name.
MARKER = re.compile(
    rf"(?i)(?:<(?!/)[^<>\s]{{0,40}}?{CALL}(?:[^<>\s]{{0,30}}>|\w*+)"
    rf"|(?:[\[⟦【«]|[<@{{%$]{{2}} ?){CALL}\w*+)"
    r"(?:[^\w.]|\b(?:name|tool|function|type|id|tool_name|\d+)\b){0,40}+\Z"
)
"""A tag or a bracket that speaks of calls, and then no prose: `<invoke name="`, `[TOOL_CALLS]`."""
NAMED = re.compile(rf"(?i)(?<!\w){NAME_KEY}[\"'*]*+ ?[:=][ \"'*`]*+(?:\w++\.)?\Z")
OBJECT = re.compile(r"(?<!functions)(?<!api)(?<!tools)\.\Z")
"""What follows is a method, such as `re.search`."""

# What comes after it.
IN_PARENTHESES = re.compile(r"(?:\.call)?\((?:[)\"'{\[\d]|\s*\w+\s*=)")
IN_BRACES = re.compile(r"(?::\d+|\W{0,9}?)\{\s*[\"'}]")
WORD = re.compile(r"\w[\w-]*+")
MARKUP_WORD = re.compile(
    rf"(?i){CALL}\w*|{NAME_KEY}|{ARGUMENTS_KEY}|arg\w*|param\w*|key|json|with|\d+|[a-z]{{1,2}}"
)
KEY_END = re.compile(r"\s?=|[\"']?>|[\"'](?:\s?:| \w+=)|</")


def tool_of(text: str, tools: Tools) -> str | None:
    """The tool that the reply is sure to be calling, which need not exist."""
    name = _any_of(tools)
    call = rf"{name}\([^()]*+\)"
    if re.fullmatch(rf"\[?(?:{call}[,\s]*+)++]?|(?:call:)?{name}\s*+\{{.*}}", text, re.DOTALL):
        return str(re.findall(name, text)[0])
    if isinstance(loose_json.alone(text), dict | list):  # Markup in its strings is only data.
        return None
    if not (markup := MARKUP.search(text := QUOTE.sub("…", text))):
        return None
    named = re.compile(rf"({name})|{JSON_NAME.pattern}").search(text, markup.start()) or markup
    return markup["b"] or markup["c"] or next(filter(None, named.groups()), "unnamed")


def may_be_call(text: str, tools: Tools) -> bool:
    """Whether anything in the reply, quoted or not, has the shape of a call."""
    if MARKUP.search(text) or JSON_CALL.search(text):
        return True
    for found in re.finditer(_any_of(tools), text):
        start, end = found.span()
        before, after = text[max(start - REACH // 2, 0) : start], text[end : end + REACH]
        if (
            MARKER.search(before)
            or NAMED.search(before)
            or IN_BRACES.match(after)
            or (IN_PARENTHESES.match(after) and not OBJECT.search(before))
            or _has_own_key(after, tools[found[0]])
        ):
            return True
    return False


def _any_of(tools: Tools) -> str:
    return rf"(?<![\w-])(?:{'|'.join(map(re.escape, tools))})(?![\w-])"


def _has_own_key(after: str, parameters: Collection[str]) -> bool:
    """Whether one of its parameters is given a value, with no prose on the way there."""
    for word in WORD.finditer(after):
        rest, is_bracketed = after[word.end() :], after[: word.start()].endswith(("{", "("))
        has_colon = rest.startswith(":") and is_bracketed and after[0] != " "
        if word[0] in parameters and (KEY_END.match(rest) or has_colon):
            return True
        if not MARKUP_WORD.fullmatch(word[0]):
            return False
    return False
