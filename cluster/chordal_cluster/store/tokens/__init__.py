"""The server's tokens and sessions. Only a digest of each secret is stored."""

import functools
import hashlib
import math
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from chordal_cluster.store import rows
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.access import Role, Token
from chordal_schemas.errors import TooManyError

PREFIX = "chordal_"


def new_secret() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """A secret is 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Credential:
    digest: str
    is_session: bool

    @classmethod
    def of(cls, secret: str, is_session: bool = False) -> Self:
        return cls(digest(secret), is_session)


@dataclass(frozen=True)
class StoredToken:
    id: str
    shown: Token


def _stored(row: rows.Row) -> StoredToken:
    read = {"context": rows.loads(row["context"]), "groups": row.get("groups", "").split()}
    read |= {name: rows.moment(row.get(name)) for name in ("created_at", "expires_at")}
    return StoredToken(row["id"], Token(**row | read))


@dataclass(frozen=True)
class Grant:
    """What a new token is to be."""

    name: str
    role: Role
    scope: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    groups: Sequence[str] = ()
    seconds: float | None = None
    """Until it expires."""


class Tokens:
    def __init__(self, connection: Connection, team: str) -> None:
        self._run = functools.partial(connection.run, team=team)

    async def create(self, secret: str, grant: Grant, by: str) -> StoredToken:
        """If the name is taken, returns the token that has it."""
        fields = {
            "id": digest(secret),
            "name": grant.name,
            "role": grant.role,
            "scope": grant.scope,
        }
        fields |= {"context": rows.dumps(grant.context), "groups": " ".join(grant.groups) or None}
        expires_ms = grant.seconds and math.ceil(grant.seconds * 1000)
        return _stored(
            await self._run("tokens/create", fields=fields, expires_ms=expires_ms, by=by)
        )

    async def all(self) -> list[Token]:
        found = (_stored(row).shown for row in await self._run("tokens/list"))
        return sorted(found, key=lambda token: token.name)

    async def revoke(self, name: str, by: str) -> Token | None:
        gone = await self._run("tokens/revoke", name=name, by=by)
        return next((_stored(row).shown for row in gone), None)

    async def revoke_scope(self, scope: str, by: str) -> int:
        return len(await self._run("tokens/revoke", scope=scope, by=by))

    async def check(self, credential: Credential, per_minute: int) -> StoredToken | None:
        """Counts one request, if it is a user's."""
        row = await self._run("tokens/check", credential=credential, per_minute=per_minute)
        if row and (wait := row.get("retry_after")):
            text = f"This token has made its limit of {per_minute:,} requests a minute."
            raise TooManyError(f"{text} Try again in {wait} s.", wait)
        return _stored(row) if row else None

    async def ended(self, credentials: Iterable[Credential]) -> tuple[set[str], str]:
        """The digests of those that are no longer valid, and the channel that tells of more."""
        found = await self._run("tokens/ended", credentials=[*credentials])
        return set(found["ended"]), found["channel"]

    async def open_session(self, token: str, seconds: int) -> str | None:
        """Takes a token's id. Returns the session's secret."""
        return await self._open(seconds, token=token)

    async def new_code(self, token: str, seconds: int) -> str:
        """A code is stored as a session that no cookie can name."""
        code = new_secret()
        await self._run("tokens/open_session", session=_code(code), token=token, seconds=seconds)
        return code

    async def exchange_code(self, code: str, seconds: int) -> str | None:
        return await self._open(seconds, code=_code(code))

    async def _open(self, seconds: int, **proof: Any) -> str | None:
        proof["session"] = digest(secret := new_secret())
        return secret if await self._run("tokens/open_session", seconds=seconds, **proof) else None

    async def close_session(self, secret: str) -> None:
        await self._run("tokens/close_session", session=digest(secret))


def _code(code: str) -> str:
    return f"code:{digest(code)}"
