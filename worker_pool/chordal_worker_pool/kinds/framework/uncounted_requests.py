"""Knows a request to a model. Under a budget, one that no step counts is not sent."""

import re
from urllib.parse import urlsplit

from chordal_worker_pool.durable.messages import Uncounted
from chordal_worker_pool.kinds.framework.run import Run, current

OF_MODELS = re.compile(
    r"/(chat/completions|deployments/.+/(completions|embeddings)|model/.+/(converse|invoke).*)$"
    r"|/(images|audio)/(generations|edits|speech|transcriptions)$"
    r"|:(stream)?(generateContent|rawPredict|(batch)?embedContents?)$",
    re.IGNORECASE,
)
OF_ANY_API = re.compile(
    r"/(completions|responses(/compact)?|v1/messages|embeddings|v\d/(chat|embed|rerank))$"
    r"|/api/(chat|generate|embed)$"
)
"""A shop's own API may have such a path too, so the body decides."""
NAMES_MODEL = re.compile(rb'"(model|prompt)"\s*:')


def is_to_model(method: str, url: str, body: object) -> bool:
    path = urlsplit(url).path.rstrip("/")
    data = body.encode(errors="replace") if isinstance(body, str) else body
    return method.upper() == "POST" and bool(
        OF_MODELS.search(path)
        or (OF_ANY_API.search(path) and isinstance(data, bytes) and NAMES_MODEL.search(data))
    )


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
