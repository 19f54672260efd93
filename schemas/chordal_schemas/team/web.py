"""What a team file may say of WebFetch and WebSearch."""

import ipaddress
import re
from typing import Annotated

from pydantic import AfterValidator, field_validator

from chordal_schemas.records import StrictRecord


def _http_url(url: str) -> str:
    if not re.match(r"https?://[^/\s]", url):
        raise ValueError("should start with http:// or https://.")
    return url


HttpUrl = Annotated[str, AfterValidator(_http_url)]
OptionalUrl = Annotated[str | None, AfterValidator(lambda url: _http_url(url) if url else None)]


class WebSpec(StrictRecord):
    allow: bool | list[str] = False
    """The hosts at which a model may fetch any address, even in a job with private data."""
    allow_private: bool | list[str] = False
    """Every private address, or those in these networks."""
    search_url: OptionalUrl = None
    """A server that answers as SearXNG does."""

    @field_validator("allow", mode="before")
    @classmethod
    def _are_hosts(cls, allowed: object) -> object:
        if not isinstance(allowed, str | list):
            return allowed
        written = [allowed] if isinstance(allowed, str) else allowed
        hosts = [str(each).strip().lower().removeprefix("*.").strip(".") for each in written]
        for host in hosts:
            if not re.fullmatch(r"[\w-]+(\.[\w-]+)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*", host):
                raise ValueError(
                    f'"{host}" should be a host, such as docs.python.org, with no scheme, port or '
                    "path. To allow every host, write `allow: true`."
                )
        return hosts

    @field_validator("allow_private")
    @classmethod
    def _are_networks(cls, allowed: bool | list[str]) -> bool | list[str]:
        for network in allowed if isinstance(allowed, list) else []:
            try:
                ipaddress.ip_network(network, strict=False)
            except ValueError:
                text = f'"{network}" should be an address or a network, such as 10.2.0.0/16.'
                raise ValueError(text) from None
        return allowed
