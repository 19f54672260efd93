"""Knows a request to a model. Under a budget, one that no step counts is not sent."""

import re
from urllib.parse import urlsplit

from chordal_worker_pool.durable.messages import Uncounted
from chordal_worker_pool.kinds.framework.run import Run, current

TO_A_MODEL = re.compile(
    r"/(completions|responses(/compact)?|v1/messages|embeddings|v\d/(chat|embed|rerank))$"
    r"|/api/(chat|generate|embed)$|/(images|audio)/(generations|edits|speech|transcriptions)$"
    r"|/model/.+/(converse|invoke)|:(stream)?(generateContent|rawPredict|(batch)?embedContents?)$",
    re.IGNORECASE,
)
NAMES_MODEL = re.compile(rb'"(model|messages|contents?|requests|input\w*|prompt)"\s*:')
"""A shop's own API may have such a path too."""


def is_to_model(method: str, url: str, body: object) -> bool:
    """A body that is not JSON, such as a file to transcribe, is taken to be for a model."""
    if method.upper() != "POST" or not TO_A_MODEL.search(urlsplit(url).path):
        return False
    data = body.encode(errors="replace") if isinstance(body, str) else body
    return not (isinstance(data, bytes) and data[:1] == b"{") or bool(NAMES_MODEL.search(data))


def refuse(run: Run, url: str) -> None:
    if run.given.has_budget:
        run.take(_step(url))


async def refuse_async(run: Run, url: str) -> None:
    if run.given.has_budget:
        await run.take_async(_step(url))


def _step(url: str) -> Uncounted:
    where = f"{urlsplit(url).hostname}{urlsplit(url).path}"
    if current.get() is None:
        return Uncounted(f"a request to {where} from a thread that is in no ThreadPoolExecutor")
    return Uncounted(f"a request to {where} that is no call of the framework's own chat model")
