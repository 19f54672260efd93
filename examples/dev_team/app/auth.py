"""Who is logged in."""

import hashlib
import hmac
import secrets


def _digest(password: str) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", password.encode(), b"example", 1000)


USERS = {"demo": _digest("demo-password")}
SESSIONS: dict[str, str] = {}


def log_in(name: str, password: str) -> str | None:
    if not hmac.compare_digest(USERS.get(name, b""), _digest(password)):
        return None
    session = secrets.token_hex(16)
    SESSIONS[session] = name
    return session


def user_of(session: str) -> str | None:
    return SESSIONS.get(session)
