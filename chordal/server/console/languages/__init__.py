"""The words that a customer reads, in the language that their browser asks for."""

import functools
import re
from pathlib import Path

import yaml

FOLDER = Path(__file__).parent
DEFAULT = "en"


@functools.cache
def known() -> dict[str, dict[str, str]]:
    return {e.stem: yaml.safe_load(e.read_text(encoding="utf-8")) for e in FOLDER.glob("*.yaml")}


def choose(accepted: str) -> str:
    """From the header Accept-Language. Browsers list the most wanted first."""
    wanted = re.findall(r"(?:^|,)\s*([a-z]+)", accepted.lower())
    return next((each for each in wanted if each in known()), DEFAULT)
