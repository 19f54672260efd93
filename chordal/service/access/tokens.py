"""Makes, lists and revokes the server's tokens, and signs browsers in."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any, cast, get_args

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.secrets import known_secrets
from chordal_cluster.settings import login_name
from chordal_cluster.store.tokens import Credential, Grant, StoredToken, Tokens, digest, new_secret
from chordal_schemas.access import NewToken, Role, Token
from chordal_schemas.errors import InputError, NotFoundError, NoTokenError, StateError
from chordal_schemas.team.values import NAME
from chordal_schemas.text import clip, suggestion

SESSION_SECONDS = 30 * 86_400
CODE_SECONDS = 3600


async def store(cluster: ClusterHandle) -> Tokens:
    return Tokens(await cluster.connection(), cluster.team.name)


async def create(
    cluster: ClusterHandle,
    name: str,
    role: str,
    scope: str | None,
    context: Any,
    groups: str | Sequence[str],
    expires: str | float | None,
    by: str,
) -> NewToken:
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w .@+-]{0,99}(?<! )", name)):
        raise InputError("A token's name has up to 100 letters, digits, spaces and . @ + - _")
    if role not in get_args(Role):
        known = "user, approver, viewer or operator"
        raise InputError(f'"{clip(str(role), 40)}" is not a role. Use {known}.')
    if role == "user" and scope is None:
        raise InputError("A user's token needs a scope, which is all that it will see.")
    if groups and role != "approver":
        raise InputError("Only an approver's token has groups.")
    scope, context = arguments.name("scope", scope), arguments.context(context)
    grant = Grant(name, cast(Role, role), scope, context, _groups(groups), _seconds(expires))
    made = await (await store(cluster)).create(secret := new_secret(), grant, by)
    if made.id != digest(secret):
        raise StateError(f'A token named "{name}" exists. Revoke it, or choose another name.')
    return NewToken(name=name, role=grant.role, token=secret, expires_at=made.shown.expires_at)


def _groups(given: str | Sequence[str]) -> list[str]:
    written = given if isinstance(given, str) else ",".join(map(str, given))
    names = list(dict.fromkeys(filter(None, map(str.strip, written.split(",")))))
    if len(names) > 100 or not all(re.fullmatch(NAME, each) for each in names):
        raise InputError("Give up to 100 groups, each of letters, digits, dashes and underscores.")
    return names


def _seconds(expires: str | float | None) -> float | None:
    if expires is None:
        return None
    written = f"{expires}s" if type(expires) in (int, float) else str(expires).strip()
    if found := re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?([smhd])", written):
        seconds = float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[found[2]]
        if 0 < seconds <= 3650 * 86_400:
            return seconds
    raise InputError("A token expires after a time such as 90s, 15m, 12h or 30d, up to 3650d.")


async def listed(cluster: ClusterHandle) -> list[Token]:
    tokens = await (await store(cluster)).all()
    return await asyncio.to_thread(lambda: [*map(_without_secrets, tokens)])


def _without_secrets(token: Token) -> Token:
    return token.model_copy(update={"context": known_secrets.shown_context(token.context)})


async def revoke(cluster: ClusterHandle, name: str, *, by: str | None = None) -> Token:
    """It stops working at once, with its open streams and the browsers that it signed in."""
    # Read first, since a revocation whose reply was lost is sent again and then finds nothing.
    known = {each.name: each for each in await (await store(cluster)).all()}
    if gone := await (await store(cluster)).revoke(name, by or login_name()) or known.get(name):
        return _without_secrets(gone)
    hint = suggestion(name, known) if known else ""
    raise NotFoundError(f'There is no token "{clip(name, 100)}". {hint}'.strip())


async def check(cluster: ClusterHandle, credential: Credential) -> StoredToken:
    per_minute = cluster.team.spec.server.user_requests_per_minute
    if found := await (await store(cluster)).check(credential, per_minute):
        return found
    raise refusal(credential)


def refusal(credential: Credential) -> NoTokenError:
    if credential.is_session:
        return NoTokenError("You have been signed out. Sign in again.")
    return NoTokenError("The token is not valid. It may have expired, or been revoked.")


async def sign_in_code(cluster: ClusterHandle, login: str) -> str:
    """It signs one browser in, as an operator. No other token's name can have a colon."""
    tokens = await store(cluster)
    own = await tokens.create(new_secret(), Grant(f"local:{login}", "operator"), login)
    return await tokens.new_code(own.id, CODE_SECONDS)


async def sign_in_with_code(cluster: ClusterHandle, code: str) -> str:
    if session := await (await store(cluster)).exchange_code(code, SESSION_SECONDS):
        return session
    raise NoTokenError("This link has been used, or has expired. For a new one, run: chordal up")


async def sign_in(cluster: ClusterHandle, token: str) -> str:
    """Returns the secret of a new session."""
    credential = Credential.of(token.strip())
    await check(cluster, credential)  # It counts as one of a user's requests.
    if session := await (await store(cluster)).open_session(credential.digest, SESSION_SECONDS):
        return session
    raise refusal(credential)
