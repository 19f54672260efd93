"""Downloads a URL within bounds of time and size, from the addresses that a team allows."""

import asyncio
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import aiohttp
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from yarl import URL

from chordal_schemas.errors import InputError
from chordal_schemas.size_limits import MB
from chordal_schemas.text import clip

SECONDS = 30
MOST_BYTES = 10 * MB
MOST_REDIRECTS = 10
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Chordal)",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
}
NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Python takes these for global: protocol assignments, Azure's host agent and site-local IPv6.
ALSO_PRIVATE = list(map(ipaddress.ip_network, ("192.0.0.0/24", "168.63.129.16/32", "fec0::/10")))


@dataclass(frozen=True)
class Download:
    url: str
    """After any redirects."""
    kind: str
    content: bytes
    whole: bool


def may_reach(host: str, allowed: bool | Sequence[str]) -> bool:
    """Whether a numeric address is public, or else among those `allowed`."""
    address = ipaddress.ip_address(host.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    special = address.is_multicast or address.is_reserved
    if address.is_global and not special and not any(address in each for each in ALSO_PRIVATE):
        return True
    if isinstance(allowed, bool):
        return allowed
    return any(address in ipaddress.ip_network(each, strict=False) for each in allowed)


async def get(
    url: str | URL,
    allowed: bool | Sequence[str],
    before_request: Callable[[URL], Awaitable[None]] | None = None,
) -> Download:
    """`before_request` may raise `InputError`. It sees the target of each redirect too."""
    refused: list[str] = []

    # Judged as each socket is made, so neither a redirect nor a second DNS answer slips by.
    def open_socket(found: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = found
        if not may_reach(str(address[0]), allowed):
            refused.append(str(address[0]))
            raise PermissionError("a private address")
        return socket.socket(family, kind, protocol)

    async def send(request: ClientRequest, go_on: ClientHandlerType) -> ClientResponse:
        refused.clear()
        if before_request:
            await before_request(request.url)
        return await go_on(request)

    connector = aiohttp.TCPConnector(socket_factory=open_socket)
    try:
        async with (
            asyncio.timeout(SECONDS),
            aiohttp.ClientSession(
                connector=connector, headers=HEADERS, middlewares=[send], max_field_size=2**16
            ) as session,
            session.get(url, max_redirects=MOST_REDIRECTS) as response,
        ):
            return await _read(response)
    except TimeoutError:
        raise InputError(f"The server did not answer in full within {SECONDS} s.") from None
    except aiohttp.TooManyRedirects:
        raise InputError(f"The server redirected {MOST_REDIRECTS} times.") from None
    except aiohttp.RedirectClientError:
        raise InputError("The server redirected to something other than a web address.") from None
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError, ValueError) as error:
        if isinstance(error, aiohttp.ClientConnectorError):
            raise InputError(clip(str(error), 300)) from None
        text = "That is not a web address that starts with http:// or https://."
        raise InputError(text) from None
    except aiohttp.ClientError as error:
        if refused and isinstance(error, aiohttp.ClientConnectorError):
            raise InputError(
                f"Refused: {error.host} is at a private address. "
                "The team's `web.allow_private` setting can allow it."
            ) from None
        raise InputError(f"The request failed: {clip(str(error), 300)}") from None


async def _read(response: ClientResponse) -> Download:
    if response.status >= 300:
        reason = clip(response.reason or "", 80)
        raise InputError(f"The server answered {response.status} {reason}".rstrip() + ".")
    content = bytearray()
    while len(content) <= MOST_BYTES and (chunk := await response.content.read(2**16)):
        content += chunk
    whole = len(content) <= MOST_BYTES
    return Download(str(response.url), response.content_type, bytes(content[:MOST_BYTES]), whole)
