"""The clerk's tool. Its answer cannot be guessed, and it leaves proof that it ran."""

import random
from typing import Any


def count_stock(item: str, context: dict[str, Any]) -> str:
    """Count how many of an item are in stock."""
    count = random.randrange(101, 1000)
    with open(context["ledger"], "a") as ledger:
        print(count, file=ledger)
    return f"There are {count} {item} in stock."
