"""Cuts long lists and large uploads up, so that no script holds Redis for long."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def pages(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def batches(
    ids: Iterable[str], read: Callable[[str], bytes], most_bytes: int, most: float = math.inf
) -> Iterator[dict[str, bytes]]:
    batch: dict[str, bytes] = {}
    size = 0
    for blob in ids:
        batch[blob] = read(blob)
        size += len(batch[blob])
        if size > most_bytes or len(batch) >= most:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
