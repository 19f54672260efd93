"""What a provider's error means for the job."""

import re
from dataclasses import dataclass
from typing import Literal

from chordal_cluster.models.catalog import AZURE, ResolvedModel
from chordal_cluster.models.replies import loose_json
from chordal_cluster.secrets import hide_all
from chordal_cluster.secrets.spellings import HIDDEN
from chordal_schemas.text import clip

Kind = Literal[
    "setting",
    "quota",
    "throttled",
    "passing",
    "cancelled",
    "too_long",
    "cap_too_large",
    "refused",
    "filtered",
    "hook",
]
# A gateway gave up waiting, or lost the provider, after it had passed the request on.
MAY_HAVE_ARRIVED = (502, 504, 520, 524)
FLAGGED = re.compile(
    r"(?i)flagged|moderation|content[ _](policy|filter|management)|guardrail"
    r"|safety(?!_?(setting|identifier))|violat.{0,40}(polic|terms|guideline)|polic.{0,10}violat"
)
SPENT = re.compile(
    r"(?i)spend(ing)?[ _](cap|limit)|credits? (are|is) depleted|insufficient (balance|credit|funds)"
)
# Groq's words for a reply that it could not read as a call, or as JSON.
BAD_GENERATION = re.compile("tool_use_failed|failed_generation")
# Such a 5xx quotes the model's reply.
UNREAD_REPLY = re.compile(r"(?is).{0,200}?(\bpars(e|ing)|unmarshal|\braw=|tool.?call)")
UNWELL = re.compile(r"(?i)queue|please wait|concurren|memory|unloaded|crashed")
BUSY = (408, 503, 504, 529)
STALE_THINKING = re.compile(r"(?i)bound to a different conversation|signature.{0,20}thinking")
CAP = r"(max_?(completion_?|output_?|new_?)?tokens|maximum (output )?tokens you)"
CAP_TOO_LARGE = re.compile(
    rf"(?i){CAP}.{{0,80}}"
    r"(too large|at most|less than|range|maximum (allowed|value)|exceeds|should be \[)"
)
NO_IMAGES = re.compile(
    r"(?i)support.{0,20}(image|vision|multimodal)|image.{0,30}not support|unsupported content\["
)
NO_TOOLS = re.compile(
    r"(?i)(not support|unsupported|no endpoints).{0,30}(tool|function)|tools? param requires"
    r"|(tool|function).{0,30}(not (supported|enabled|allowed)|requires --)"
)
NEVER_FITS = re.compile(r"(?i)(request|prompt|input) (is )?too (long|large)")
NAMES_PROMPT = re.compile(r"(?i)prompt|input|messages")
# OpenAI's words for a field that holds none of the conversation's text.
OTHER_FIELD = re.compile(r"Invalid '(?!(messages|input|prompt|\S*\.(content|text|output))')\S+':")
PROMPT = (
    r"(context|prompt|input|messages (are|have)|token limit|token count"
    r"|(model|seq|sequence)[ _]len|\]\.content\b)"
)
EXCESS = (
    r"(exceed|overflow|too (long|large|big)|(long|larg|great)er than|must be <|must have less"
    r"|at most|not fit)"
)
TOO_LONG = re.compile(
    rf"(?i){PROMPT}.{{0,100}}{EXCESS}|{EXCESS}.{{0,60}}{PROMPT}|too many (\w+ )?tokens"
    r"|maximum (context|prompt|input) length|length should be \[|max_tokens.{0,40}got -"
    r"|context[ _](length|size|window|limit)|reduce the length|\bn_ctx"
)
OTHER_CAUSE = re.compile(
    r"(?i)schema|param|propert|field|argument|tool|function|role|image|pdf|signature|support"
    r"|unknown|unrecogni[sz]ed|missing|temperature|json|no models? loaded"
)
TIMED_OUT = re.compile(r"(?i)context (deadline|cancel)")


@dataclass
class ModelFailure(Exception):
    kind: Kind
    text: str
    retry_after: float | None = None
    lost: bool = False
    """The provider may have done the work, and billed it."""
    unexplained: bool = False
    """A refusal that names no cause that is known here. The prompt may be too long."""
    doubtful: bool = False
    """A server's own failure, in the words of an overflow. It may pass."""
    troubles: int = 0
    """The calls that have failed since the last answer, this one too."""
    numbers: tuple[int, ...] = ()
    """Those in the provider's message, which may be in any language."""

    def __str__(self) -> str:
        return self.text

    @property
    def fatal(self) -> bool:
        """Only a person can mend it, so nothing is tried again."""
        return self.kind in ("setting", "quota")


def never_sent(error: Exception, resolved: ResolvedModel) -> ModelFailure:
    """The library refused the request. If it is for an attachment, other subtasks can go on."""
    provider = "azure-responses" if resolved.provider in AZURE else "openai"
    said = _said(error, resolved).replace(
        "Use `OpenAIResponsesModel`", f"Name the model {provider}:{resolved.given_name}"
    )
    kind: Kind = "refused" if re.search(r"(?i)image|pdf|document|media", said) else "setting"
    return ModelFailure(kind, f"{resolved.label} cannot be used this way. Nothing was sent. {said}")


def _said(error: Exception, resolved: ResolvedModel) -> str:
    said = str(getattr(error, "body", None) or error)
    if resolved.key and len(resolved.key) > 3:
        said = said.replace(resolved.key, HIDDEN)
    return clip(hide_all(said), 500)


def classify(error: Exception, resolved: ResolvedModel) -> ModelFailure:
    failure, message = _by_status_and_words(error, resolved), _message(error)
    has_cause = OTHER_CAUSE.search(message) or OTHER_FIELD.search(message)
    failure.unexplained = failure.kind == "refused" and not has_cause
    numbers = re.findall(r"\d{1,3}(?:[,. ]\d{3})+(?!\d)|\d+", message)
    failure.numbers = tuple(int(re.sub(r"\D", "", each)) for each in numbers)
    return failure


def _message(error: Exception) -> str:
    """Without the names of the fields around it."""
    said = loose_json.unwrap(getattr(error, "body", None))
    while isinstance(said, dict):
        said = said.get("error") or said.get("message") or said.get("detail")
    return str(said or "")[:2000]


def _by_status_and_words(error: Exception, resolved: ResolvedModel) -> ModelFailure:
    from pydantic_ai import exceptions as kinds

    status = getattr(error, "status_code", None) or _status_in_body(error)
    said = (f"HTTP {status}: " if status else "") + _said(error, resolved)
    model, message = resolved.label, _message(error)
    retry_after = getattr(error, "retry_after", None)
    passing = ModelFailure(
        "passing", f"{model} failed. {said}", retry_after, status in MAY_HAVE_ARRIVED
    )

    # First, since these quote what the model wrote, which may hold any of the words below.
    if status == 400 and BAD_GENERATION.search(str(getattr(error, "body", ""))):
        return ModelFailure("passing", f"{model} wrote a reply that its server refused. {said}")
    if status == 500 and UNREAD_REPLY.match(message):
        return passing
    is_spent = status == 402 or (status in (400, 403, 429) and SPENT.search(said))
    if isinstance(error, kinds.ModelQuotaExceededError) or is_spent:
        return ModelFailure("quota", f"The quota or credit for {model} is used up. {said}")
    if isinstance(error, kinds.ContentFilterError):
        return ModelFailure("filtered", f"{model} refused to answer. {said}", lost=True)
    if status in (400, 403) and FLAGGED.search(said):
        return ModelFailure("filtered", f"{model} refused this input. {said}")
    if isinstance(error, kinds.ModelAuthenticationError) or status in (401, 403):
        variables = " or ".join(resolved.key_variables)
        remedy = f"Check {variables}" if variables else "Name its variable with `api_key_env`"
        return ModelFailure("setting", f"The key for {model} was refused. {remedy}. {said}")
    if status and NO_IMAGES.search(said):
        return ModelFailure("refused", f"{model} takes no images. {said}")
    if isinstance(error, kinds.ModelNotFoundError) or status == 404:
        url = ", and its URL, which often ends in /v1" if resolved.spec.base_url else ""
        return ModelFailure(
            "setting", f"The model {model} was not found. Check its name{url}. {said}"
        )
    if status in (400, 500) and UNWELL.search(message) and not OTHER_CAUSE.search(message):
        return passing
    is_named = isinstance(error, kinds.ModelContextWindowExceededError)
    too_long = is_named or _reads_as_overflow(status, said, message)
    if status in (400, 422) and _blames_cap(said, message, too_long):
        return ModelFailure("cap_too_large", f"Lower the `max_output_tokens` of {model}. {said}")
    if too_long:
        text = f"The prompt is too long for {model}. {said}"
        return ModelFailure("too_long", text, doubtful=(status or 0) >= 500)
    if isinstance(error, kinds.ModelRateLimitError | kinds.ModelOverloadedError) or status == 429:
        return ModelFailure("throttled", f"{model} is over its rate limit. {said}", retry_after)
    if status and status < 500 and status not in (408, 409):
        return ModelFailure("refused", f"{model} refused the request. {said}")
    if status:
        return passing
    if isinstance(error, kinds.UserError):
        return ModelFailure("setting", f"{model} cannot be used this way. {said}")
    unsent = getattr(error, "phase", None) in ("pool", "connect") and not _hung_up(error)
    what = "cannot be reached" if unsent else "gave no usable reply"
    return ModelFailure("passing", f"{model} {what}. {said or repr(error)}", lost=not unsent)


def _reads_as_overflow(status: int | None, said: str, message: str) -> bool:
    """Servers say so with many statuses. A 429 may mean that this request can never fit a quota."""
    if not status or status in BUSY or OTHER_FIELD.search(message):
        return False
    wording = NEVER_FITS if status == 429 else TOO_LONG
    return status == 413 or bool(wording.search(TIMED_OUT.sub("", said)))


def _blames_cap(said: str, message: str, too_long: bool) -> bool:
    """A refusal of the cap may speak of the window, but not of the prompt."""
    if CAP_TOO_LARGE.search(said):
        return not (too_long and NAMES_PROMPT.search(message))
    return bool(re.search(CAP, message)) and not (too_long or OTHER_CAUSE.search(message))


def _status_in_body(error: Exception) -> int | None:
    """Routers answer 200 at once, and so report a later error in the body."""
    body = getattr(error, "body", None)
    if isinstance(body, str):
        body = loose_json.unwrap(body)
    inner = body.get("error") if isinstance(body, dict) else None
    code = str(inner.get("code")) if isinstance(inner, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else None


def _hung_up(error: BaseException | None) -> bool:
    """aiohttp's adapter reports this as a failure to connect, although the request was sent."""
    import aiohttp

    while error is not None:
        if isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientOSError):
            return not isinstance(error, aiohttp.ClientConnectorError)
        error = error.__cause__ or error.__context__
    return False
