"""Hides secrets in the text that comes in from team code, programs and providers."""

from typing import Any
from urllib.parse import urlsplit, urlunsplit

from chordal_cluster.secrets import known_secrets
from chordal_cluster.secrets.spellings import Secret, as_json, found_in, replaced


def hide(text: str) -> str:
    return str(hide_in(text))


def hide_in(value: Any, instructions: str = "") -> Any:
    """JSON data with the secrets hidden in its text.

    A model's `instructions` may name a project or an account that a config calls a key. Its reply
    may repeat that, but never a provider's key or a secret of the context.
    """
    if not (known := known_secrets.current()):
        return value
    found = found_in(value if isinstance(value, str) else as_json(value), known)
    return replaced(value, known_secrets.not_given(found, instructions)) if found else value


def hide_in_error(text: str) -> str:
    """Errors also quote values that are cut short, and URLs that came from anywhere."""
    found = [
        each
        for each in known_secrets.for_error(text)
        if each.is_in(text) or each.ends_hidden_in(text) != text
    ]
    return _without(text, known_secrets.not_given(found)) if found else text


def hide_in_log(text: str) -> str:
    """A log holds no secret of any job, even if a user submitted it."""
    return _without(text, [*known_secrets.for_error(text), *known_secrets.of_all_work()])


def _without(text: str, secrets: list[Secret]) -> str:
    text = replaced(text, found_in(text, secrets))
    for secret in secrets:
        text = secret.ends_hidden_in(text)
    return text


def hide_in_schema(schema: Any) -> Any:
    """A default that holds a secret is left out, or a model would pass it on as it was shown."""
    if isinstance(schema, dict):
        kept = (k for k in schema if k != "default" or hide_in(schema[k]) == schema[k])
        return {key: hide_in_schema(schema[key]) for key in kept}
    return list(map(hide_in_schema, schema)) if isinstance(schema, list) else hide_in(schema)


def hide_all(text: str) -> str:
    """Even what a user submitted."""
    return str(replaced(text, found_in(text, known_secrets.current())))


def hide_keys(text: str) -> str:
    """Only providers' keys, for a user's own documents."""
    return str(replaced(text, found_in(text, known_secrets.keys())))


def without_start_of_secret(text: str) -> str:
    """Text that is still being written, less any end that may grow into a secret."""
    return text[: min((each.start_in(text) for each in known_secrets.current()), default=len(text))]


def without_password(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "the URL given"
    if parts.scheme == "unix":
        return f"unix://{parts.path}"
    if "@" in url and "@" not in parts.netloc:
        # The password is on one side of it, but in a query it could be either.
        after = url.rpartition("@")[2].partition("?")[0]
        return "the URL given" if "=" in parts.query else f"{parts.scheme}://{after}"
    place, path = parts.netloc.rpartition("@")[2], parts.path
    return urlunsplit((parts.scheme, place, path, "", "")).partition("&")[0]
