"""The log of a supervisor or worker process."""

import contextvars
import logging

from chordal_cluster import secrets
from chordal_schemas.terminal import inert

working_on: contextvars.ContextVar[dict[str, str]] = contextvars.ContextVar("working_on")
"""The ids that each line carries."""


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.ids = "".join(f"{name}={value} " for name, value in working_on.get({}).items())
        return inert(secrets.hide(super().format(record)))


def start() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(ids)s%(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("chordal").setLevel(logging.INFO)
    logging.captureWarnings(True)
