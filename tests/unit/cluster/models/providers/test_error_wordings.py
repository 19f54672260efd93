import pytest
from pydantic_ai.exceptions import ModelHTTPError

from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import provider_errors
from chordal_schemas.team.spec import ModelSpec

GROQ_CAP = (
    "`max_tokens` must be less than or equal to `4096`, the maximum value for `max_tokens` is less "
    "than the `context_window` for this model"
)
VLLM = (
    "'max_tokens' is too large: 8192. This model's maximum context length is 8192 tokens and your "
    "request has 9000 input tokens"
)


def classified(status, said):
    model = ResolvedModel(ModelSpec(name="openai-chat:m"), "a test")
    return provider_errors.classify(ModelHTTPError(status, "m", said), model)


@pytest.mark.parametrize(
    ("status", "said", "kind"),
    [
        (422, "`inputs` tokens + `max_new_tokens` must be <= 32000", "too_long"),
        (400, "This model's maximum prompt length is 32000 but it has 40000 tokens.", "too_long"),
        (400, "Your request exceeded model token limit: 32000", "too_long"),
        (400, "Range of input length should be [1, 30720]", "too_long"),
        (400, "prompt token count of 40000 exceeds the limit of 32000", "too_long"),
        (400, "max_tokens must be at least 1, got -5000.", "too_long"),
        (400, "Context overflows: this model was loaded with a context length of 8192", "too_long"),
        (400, "Please reduce the length of the messages or completion.", "too_long"),
        (500, "n_keep: 9000 >= n_ctx: 4096", "too_long"),
        (400, "Invalid value at safety_settings[0]", "refused"),
        (400, "The argument violates a constraint.", "refused"),
        (400, "Range of max_tokens should be [1, 4096]", "cap_too_large"),
        (400, "The maximum tokens you requested exceeds the model limit of 4096", "cap_too_large"),
        (429, "Too many tokens, please try again later.", "throttled"),
        (429, "You would exceed your limit of input tokens per minute.", "throttled"),
        (500, "context deadline exceeded", "passing"),
        (400, GROQ_CAP, "cap_too_large"),
        (400, "max_tokens参数非法 [1,4096]", "cap_too_large"),
        (400, "Unsupported parameter: 'max_tokens'", "refused"),
        (400, VLLM, "too_long"),
        (400, "Invalid parameter: messages are too long", "too_long"),
        (400, "Invalid 'messages[1].content': string too long.", "too_long"),
        (400, "messages.1.content.0.image: image exceeds 5 MB maximum", "refused"),
        (500, "Sequence length 20000 is greater than max_seq_len 8192", "too_long"),
        (500, 'Failed to parse input at pos 12: {"note": "The fee exceeds the budget"', "passing"),
        (500, "error parsing tool call: raw='raise if the input is too long'", "passing"),
        (500, "error parsing tool call: raw='we support no images'", "passing"),
        (500, "model requires more system memory, try reducing the context size", "passing"),
        (503, "The prompt queue has too many requests.", "passing"),
        (503, "All slots for this context size are taken.", "passing"),
        (400, "Too many tokens, please wait before trying again.", "passing"),
        (400, "Model unloaded.", "passing"),
        (403, "Request blocked: input violates our usage policies", "filtered"),
    ],
)
def test_an_error_is_known_however_it_is_worded(status, said, kind):
    assert classified(status, said).kind == kind


@pytest.mark.parametrize("field", ["prompt_cache_key", "input[2].call_id", "messages[3].name"])
def test_a_field_that_is_too_long_is_a_bad_request(field):
    failure = classified(400, f"Invalid '{field}': string too long. Its maximum length is 2048.")
    assert (failure.kind, failure.unexplained) == ("refused", False)
