"""What a provider's error means for the job."""

import re
from dataclasses import dataclass
from typing import Literal

from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.secrets import HIDDEN, hide_all
from chordal_schemas.text import clip

Kind = Literal["setting", "quota", "throttled", "passing", "too_long", "refused", "filtered"]
# A gateway gave up waiting, or lost the provider, after it had passed the request on.
MAY_HAVE_ARRIVED = (502, 504, 520, 524)
FLAGGED = re.compile(r"(?i)flagged|moderation|content[ _](policy|filter|management)|guardrail")
TOO_LONG = re.compile(
    r"(?i)(context|prompt|input)[ _](length|size|window).{0,60}"
    r"(exceed|too (long|large)|greater|only)"
    r"|(exceed|longer than|larger than).{0,60}(context|max(imum)?[ _]model[ _]len)"
    r"|(prompt|input) (is )?too (long|large)|too many (input )?tokens(?!.{0,40}(wait|per|minute))"
    r"|request too large|must have less than \d+ tokens"
)


@dataclass
class ModelFailure(Exception):
    kind: Kind
    text: str
    retry_after: float | None = None
    lost: bool = False
    """The provider may have done the work, and billed it."""

    def __str__(self) -> str:
        return self.text

    @property
    def fatal(self) -> bool:
        """Only a person can mend it, so nothing is tried again."""
        return self.kind in ("setting", "quota")


def classify(error: Exception, resolved: ResolvedModel) -> ModelFailure:
    from pydantic_ai import exceptions as kinds

    status = getattr(error, "status_code", None)
    said = str(getattr(error, "body", None) or error)
    if resolved.key and len(resolved.key) > 3:
        said = said.replace(resolved.key, HIDDEN)
    said = hide_all(said)
    said = clip(f"HTTP {status}: {said}" if status else said, 500)
    model = resolved.label
    retry_after = getattr(error, "retry_after", None)

    if isinstance(error, kinds.ModelQuotaExceededError) or status == 402:
        return ModelFailure("quota", f"The quota or credit for {model} is used up. {said}")
    if isinstance(error, kinds.ContentFilterError):
        return ModelFailure("filtered", f"{model} refused to answer. {said}", lost=True)
    if status in (400, 403) and FLAGGED.search(said):
        return ModelFailure("filtered", f"{model} refused this input. {said}")
    if isinstance(error, kinds.ModelAuthenticationError) or status in (401, 403):
        variables = " or ".join(resolved.key_variables)
        remedy = f"Check {variables}" if variables else "Name its variable with `api_key_env`"
        return ModelFailure("setting", f"The key for {model} was refused. {remedy}. {said}")
    if isinstance(error, kinds.ModelNotFoundError) or status == 404:
        return ModelFailure("setting", f"The model {model} was not found. Check its name. {said}")
    # Servers say so with many statuses. A 429 may mean that this request can never fit the quota.
    too_long = status == 413 or bool(status and TOO_LONG.search(said))
    if isinstance(error, kinds.ModelContextWindowExceededError) or too_long:
        return ModelFailure("too_long", f"The prompt is too long for {model}. {said}")
    if isinstance(error, kinds.ModelRateLimitError | kinds.ModelOverloadedError) or status == 429:
        return ModelFailure("throttled", f"{model} is over its rate limit. {said}", retry_after)
    if status and status < 500 and status not in (408, 409):
        return ModelFailure("refused", f"{model} refused the request. {said}")
    if status:
        return ModelFailure(
            "passing", f"{model} failed. {said}", retry_after, status in MAY_HAVE_ARRIVED
        )
    if isinstance(error, kinds.UserError):
        return ModelFailure("setting", f"{model} cannot be used this way. {said}")
    unsent = getattr(error, "phase", None) in ("pool", "connect") and not _hung_up(error)
    what = "cannot be reached" if unsent else "gave no usable reply"
    return ModelFailure("passing", f"{model} {what}. {said or repr(error)}", lost=not unsent)


def _hung_up(error: BaseException | None) -> bool:
    """aiohttp's adapter reports this as a failure to connect, although the request was sent."""
    import aiohttp

    while error is not None:
        if isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientOSError):
            return not isinstance(error, aiohttp.ClientConnectorError)
        error = error.__cause__ or error.__context__
    return False
