"""What a team file may say of WebFetch and WebSearch."""

import ipaddress
import re

from pydantic import field_validator

from chordal_schemas.records import StrictRecord


class WebSpec(StrictRecord):
    allow_private: bool | list[str] = False
    """Every private address, or those in these networks."""
    search_url: str | None = None
    """A server that answers as SearXNG does."""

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

    @field_validator("search_url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url and not re.match(r"https?://[^/\s]", url):
            raise ValueError("should start with http:// or https://.")
        return url or None
