"""The way to a model: its settings, price, client and gateway."""

import os

# Chordal makes no network call that it was not asked for.
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
