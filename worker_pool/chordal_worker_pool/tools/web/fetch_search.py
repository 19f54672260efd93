"""WebFetch and WebSearch."""

import asyncio
import functools
import json
import re
from typing import Annotated

from pydantic import Field
from yarl import URL

from chordal_cluster import event_loops
from chordal_cluster.extraction.reading import MOST_PICTURES, Excerpt
from chordal_schemas.errors import InputError
from chordal_schemas.size_limits import MB
from chordal_schemas.text import clip
from chordal_worker_pool.tools.web import addresses, downloads, page_text, private_data
from chordal_worker_pool.worker import Attempt

PAGE_CHARACTERS = 40_000
MOST_HITS = 10
Hit = tuple[str, str, str]
"""Its title, its address and a summary."""


async def fetch(
    attempt: Attempt, url: str, prompt: str = "", offset: Annotated[int, Field(ge=0)] = 0
) -> Excerpt:
    """Read a web page, a text file or a document at a URL. Returns its text, a part at a time.

    Args:
        url: The address, starting with http:// or https://. Copy it from your task, a search
            result or a page if you can: one that you compose may have to wait for a person.
        prompt: What you are looking for. The text comes back unsummarised, whatever you write.
        offset: The character to start from, to go on with a text that was cut.
    """
    check = functools.partial(private_data.check_redirect, attempt, url)
    download = await downloads.get(url.strip(), attempt.team.spec.web.allow_private, check)
    reading = await event_loops.in_thread(page_text.reading_of, download)
    if not (text := reading.text).strip():
        raise InputError("There is no text there. It may need JavaScript.")
    if offset >= len(text):
        raise InputError(f"The offset is past the end: the text has {len(text)} characters.")
    pictured = [(at, part) for at, part in reading.offsets() if part.picture and at >= offset]
    end = min([offset + PAGE_CHARACTERS, *(at for at, _ in pictured[MOST_PICTURES:])])
    parts = [f"URL: {download.url}", text[offset:end]]
    if end < len(text):
        parts.append(f"[Cut at character {end} of {len(text)}. Go on with offset={end}.]")
    if not download.whole:
        parts.append(f"[Only the first {downloads.MOST_BYTES // MB} MB were downloaded.]")
    shown = [part for at, part in pictured[:MOST_PICTURES] if at < end]
    return Excerpt("\n\n".join([*parts, *reading.warning_lines()]), "", download.content, shown)


async def search(
    attempt: Attempt,
    query: str,
    allowed_domains: list[str] | None = None,
    blocked_domains: list[str] | None = None,
) -> str:
    """Search the web. Returns titles, addresses and short extracts, not the pages themselves.

    Args:
        query: What to search for.
        allowed_domains: Keep only results from these domains.
        blocked_domains: Leave out results from these domains.
    """
    if not query.strip():
        raise InputError("The query is empty.")
    allowed, blocked = _domains(allowed_domains), _domains(blocked_domains)
    query = f"{query} {' OR '.join(f'site:{domain}' for domain in allowed)}".strip()
    server = attempt.team.spec.web.search_url
    found = await (_ask_server(server, query) if server else _ask_engines(query))
    hits = [
        f"{clip(title, 200)}\n{clip(url, 2000)}\n{clip(summary, 500)}"
        for title, url, summary in found
        if (not allowed or addresses.is_at(url, allowed)) and not addresses.is_at(url, blocked)
    ]
    parts = [f"{number}. {hit}".strip() for number, hit in enumerate(hits[:MOST_HITS], 1)]
    if len(hits) > MOST_HITS:
        parts.append(f"[Cut: these are the first {MOST_HITS} of {len(hits)} results.]")
    return "\n\n".join(parts) or "Nothing was found."


def _domains(given: list[str] | None) -> list[str]:
    names = (re.sub(r"^\w+://|^\*?\.|/.*", "", each.strip().lower()) for each in given or [])
    return list(filter(None, names))


async def _ask_server(server: str, query: str) -> list[Hit]:
    try:
        url = URL(server)
        url = url.with_path("/search", keep_query=True) if url.path == "/" else url
        # The team chose this address, not the model, so it may be private.
        found = await downloads.get(url.update_query(q=query, format="json"), allowed=True)
        return [
            (str(each.get("title") or ""), str(each["url"]), str(each.get("content") or ""))
            for each in json.loads(found.content)["results"]
            if each.get("url")
        ]
    except InputError as error:
        problem = str(error)
    except (ValueError, LookupError, TypeError, AttributeError):
        problem = "Its answer is not SearXNG's JSON."
    raise InputError(f"The search server (`web.search_url`) failed. {problem}")


async def _ask_engines(query: str) -> list[Hit]:
    def ask() -> list[Hit]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        try:
            found = DDGS().text(query, max_results=2 * MOST_HITS)
        except DDGSException as error:
            raise InputError(f"The search gave nothing: {clip(str(error), 300)}") from None
        return [(e.get("title", ""), e.get("href", ""), e.get("body", "")) for e in found]

    try:
        return await asyncio.wait_for(event_loops.in_thread(ask), downloads.SECONDS)
    except TimeoutError:
        raise InputError(f"The search took longer than {downloads.SECONDS} s.") from None
