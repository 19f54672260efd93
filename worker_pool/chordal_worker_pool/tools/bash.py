"""Bash, in the sandbox."""

import asyncio
from typing import Annotated

from pydantic import Field

from chordal_cluster import secrets
from chordal_cluster.sandbox.sandbox import Sandbox
from chordal_schemas.errors import CodeFailed, KnownFailure, SetupError
from chordal_schemas.text import excerpt
from chordal_worker_pool.tools import skills
from chordal_worker_pool.worker import Attempt

MOST_CHARACTERS = 30_000


async def bash(
    attempt: Attempt,
    command: str,
    timeout: Annotated[int, Field(gt=0, le=600_000)] = 120_000,
    description: str = "",
) -> str:
    """Run a shell command in the workspace. Only its changes to the workspace's files last.

    Args:
        command: The command. Each starts afresh, at the top of the workspace.
        timeout: Milliseconds after which it is ended.
        description: What it does, in a few words.
    """
    sandbox = Sandbox(attempt)
    try:
        await sandbox.set_up()
        repository = await attempt.files.commits.for_command(attempt.copy, command, is_check=False)
        lent = await skills.lent(attempt)
        async with asyncio.timeout(timeout / 1000):
            words = ["bash", "-c", command]
            ended = await sandbox.run(words, attempt.copy.folder, lent=lent, repository=repository)
    except SetupError as error:
        raise KnownFailure(str(error)) from None
    except TimeoutError:
        raise CodeFailed(f"The command timed out after {timeout:,} ms, and was ended.") from None
    said = excerpt(secrets.hide(ended.stdout.rstrip("\n")), MOST_CHARACTERS)
    if ended.status:
        raise KnownFailure(f"The command {ended.how}.\n{said}".strip())
    return said or "The command printed nothing."
