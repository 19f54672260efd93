"""Scripts for a model that is asked about items, in packs or alone."""

import json
import re

ITEM = re.compile(r'<item id="(\d+)">(.*?)</item>', re.DOTALL)


def items_in(asked):
    """Their texts. An item that is asked about alone has its whole prompt."""
    return [text for _, text in ITEM.findall(asked.prompt)] or [asked.prompt]


def ids_in(asked):
    return [int(number) for number, _ in ITEM.findall(asked.prompt)]


def reading(answer):
    """`answer` takes an item's text. In a pack, null leaves the item out."""

    def script(asked):
        if not (found := ITEM.findall(asked.prompt)):
            made = answer(asked.prompt)
            return made if isinstance(made, str) else json.dumps(made)
        made = ((int(number), answer(text)) for number, text in found)
        entries = [
            {"id": number} | (each if "give_up" in str(each) else {"output": each})
            for number, each in made
            if each is not None
        ]
        return json.dumps({"items": entries})

    return script
