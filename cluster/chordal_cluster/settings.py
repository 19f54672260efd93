"""A process's settings: a flag or argument if given, else the environment."""

import contextlib
import getpass
import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from chordal_cluster.models import catalog
from chordal_cluster.objects.backend import checked_url
from chordal_schemas.errors import InputError

FAILOVER_PATIENCE = 15.0
"""Seconds for which a Redis that can fail over is waited for."""
HTTP_URL = re.compile(r"https?://([^/?#\s]*@)?(\[[\w:.]+\]|[\w.-]+)(:\d{1,5})?([/?]\S*)?")
EXAMPLE_URL = "http://localhost:11434/v1"


@dataclass(frozen=True)
class Settings:
    redis: str | None
    """Null for the local cluster."""
    team: Path | None
    """Null for the built-in team."""
    model: str | None
    """With its server, if `base_url` is set."""
    lease_seconds: float
    replicas: int = 0
    """How many must hold a write before anything is built on it."""
    base_url: str | None = None
    store: str | None = None
    """The URL of the object store, if one is set."""

    @property
    def can_fail_over(self) -> bool:
        return self.replicas > 0 or _has_sentinels(self.redis)

    def served(self, model: str | None) -> str | None:
        """`model` on the server that `base_url` gives, unless it has a server already."""
        if not (model and self.base_url) or catalog.split(model)[1]:
            return model
        return f"{model}{catalog.AT}{self.base_url}"

    def model_for_job(self, stored: str | None) -> str | None:
        """The job's model goes first. This process's server is not for any other than its own."""
        if self.model and stored and stored != catalog.split(self.model)[0]:
            return stored
        return self.model or self.served(stored)

    @classmethod
    def read(
        cls,
        redis: str | None = None,
        team: str | os.PathLike[str] | None = None,
        model: str | None = None,
        base_url: str | None = None,
    ) -> "Settings":
        redis = redis or os.environ.get("CHORDAL_REDIS_URL") or None
        if redis and not re.match(r"(rediss?(\+sentinel)?|unix)://", redis):
            raise InputError(
                "The Redis URL (--redis, CHORDAL_REDIS_URL) should start with redis://, "
                "rediss://, redis+sentinel://, rediss+sentinel:// or unix://."
            )
        team = team or os.environ.get("CHORDAL_TEAM") or team_file_in(Path())
        model = model or os.environ.get("CHORDAL_MODEL")
        store = os.environ.get("CHORDAL_STORE_URL", "").strip()
        settings = cls(
            redis=redis,
            team=Path(team).expanduser() if team else None,
            model=catalog.anchored(model, Path()) if model else None,
            lease_seconds=_lease_seconds(),
            replicas=_replicas(redis),
            base_url=_base_url(base_url),
            store=checked_url(store, "CHORDAL_STORE_URL") if store else None,
        )
        return replace(settings, model=settings.served(settings.model))


def _base_url(given: str | None) -> str | None:
    url = (given or os.environ.get("CHORDAL_BASE_URL", "")).strip()
    # The URL is not repeated in the error, since it may hold a password.
    if url and not HTTP_URL.fullmatch(url):
        raise InputError(f"{catalog.SERVER_SETTING} should be a URL such as {EXAMPLE_URL}.")
    return url or None


def team_file_in(folder: Path) -> Path | None:
    if found := next((p for p in (folder / "team.yaml", folder / "team.yml") if p.is_file()), None):
        return found
    # Many a project has a team.py of its own, which must not be run.
    with contextlib.suppress(OSError):
        source = (folder / "team.py").read_bytes() if (folder / "team.py").is_file() else b""
        if b"chordal" in source and re.search(rb"(?m)^team\b|\bchordal\.Team\(", source):
            return folder / "team.py"
    return None


def _lease_seconds() -> float:
    text = os.environ.get("CHORDAL_LEASE_SECONDS") or "10"
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0.5 <= seconds <= 86400:
        raise InputError(f'CHORDAL_LEASE_SECONDS should be from 0.5 to 86400, but is "{text}".')
    return seconds


def _has_sentinels(url: str | None) -> bool:
    return (url or "").partition("://")[0].endswith("+sentinel")


def _replicas(url: str | None) -> int:
    text = os.environ.get("CHORDAL_REDIS_REPLICAS", "").strip() or str(int(_has_sentinels(url)))
    if not re.fullmatch("[0-9]{1,2}", text):
        raise InputError(f'CHORDAL_REDIS_REPLICAS should be from 0 to 99, but is "{text}".')
    return int(text) if url else 0


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
