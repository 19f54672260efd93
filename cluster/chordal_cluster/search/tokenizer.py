"""The terms that a text is indexed and searched by."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

# Thai, Lao, Myanmar, Khmer, kana, Hangul and Han. Spaces do not part their words, so each
# character is a term, and a search rewards neighbours.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f])"
)
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
HAS_HUMP = re.compile(r"[A-Z](?:(?<=[a-z][A-Z])|(?<=[A-Z][A-Z])[a-z]{2})")
CAMEL_CASE = re.compile(r"\b[A-Za-z][A-Za-z0-9]{3,63}\b", re.ASCII)
FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a about after all also am an and any are as at be because been before being between both "
        "but by can could did do does each for from had has have he her here him his how i if in "
        "into is it its me my no nor not of on or our s shall she should so some such t than that "
        "the their them then there these they this those to too us very was we were what when "
        "where whether which while who whom whose why will with would you your",
    )
)

ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(130))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)


def spaced(text: str) -> str:
    """`text` as the analyzer should see it. `getUser` counts as itself, `get` and `User`."""
    if not text.isascii():
        text = UNSPACED.sub(r" \1 ", unicodedata.normalize("NFKC", text))
    if HAS_HUMP.search(text):
        text = CAMEL_CASE.sub(_with_parts, text.replace("_", " "))
    return text


def _with_parts(found: re.Match[str]) -> str:
    word = found[0]
    parts = [word] if word[1:].islower() else HUMP.split(word)
    return " ".join([word, *parts]) if len(parts) > 1 else word


def terms(text: str) -> list[str]:
    return ANALYZER.analyze(spaced(text))


def telling_terms(text: str) -> list[str]:
    """Without the words of grammar. In capitals, as in "IT policy", they are names and stay."""
    shouted = text.isupper()

    def kept(found: re.Match[str]) -> str:
        word = found[0]
        acronym = len(word) > 1 and word.isupper() and not shouted
        return word if acronym or word.lower() not in FUNCTION_WORDS else ""

    return terms(re.sub(r"\w+", kept, text))
