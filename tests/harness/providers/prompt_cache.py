"""Anthropic's rules for its prompt cache, for the scripted server. A token is four bytes here.

A mark caches the prefix up to its block, in the order tools, system, messages. A top-level mark
stands on the last block. A read looks back up to 20 blocks from each mark. Nothing expires.
"""

import json

from harness.providers.formats import Reply

SHORTEST_TOKENS, LOOK_BACK = 1024, 20


class PromptCache:
    def __init__(self):
        self._prefixes = set()

    def reply(self, asked, **reply):
        body = asked.body
        system = body["system"] if isinstance(body["system"], list) else [{"text": body["system"]}]
        said = [block for message in body["messages"] for block in message["content"]]
        blocks = [*body.get("tools", []), *system, *said]
        marks = [n for n, block in enumerate(blocks, 1) if "cache_control" in block]
        marks += [len(blocks)] if "cache_control" in body else []
        texts = [json.dumps({k: v for k, v in b.items() if k != "cache_control"}) for b in blocks]

        def prefix(count):
            return "".join(texts[:count])

        tried = [prefix(n) for mark in marks for n in range(max(mark - LOOK_BACK, 0), mark + 1)]
        read = max((len(each) // 4 for each in tried if each in self._prefixes), default=0)
        stored = [each for each in map(prefix, marks) if len(each) // 4 >= SHORTEST_TOKENS]
        self._prefixes.update(stored)
        written = max([len(each) // 4 for each in stored] + [read]) - read
        plain = len(prefix(len(texts))) // 4 - read - written
        return Reply(
            input_tokens=plain, cache_read_tokens=read, cache_write_tokens=written, **reply
        )
