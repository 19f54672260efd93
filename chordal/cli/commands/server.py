"""Commands that serve the team to browsers, programs and assistants, and say who may use it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from chordal.cli import output
from chordal.cli.options import CommonFlags, Owner, argument, command, flag

commands = typer.Typer()
token = typer.Typer(help="Make, list and revoke the server's tokens.")
commands.add_typer(token, name="token")
Name = Annotated[str, argument("NAME", "Verdicts are recorded under it.")]


@command(commands)
def serve(
    common: CommonFlags,
    address: Annotated[str, flag("HOST", "Default: loopback.")] = "127.0.0.1",
    port: Annotated[int, flag("N", "Default 8300.", min=0, max=65535)] = 8300,
    owner: Owner = None,
) -> None:
    """Serve the console, the HTTP API, MCP and OpenAI's format."""
    import asyncio

    from chordal.local import process_supervisor
    from chordal.server import serve
    from chordal_cluster.runtime import logs
    from chordal_cluster.settings import login_name

    logs.start()
    process_supervisor.end_with(owner)
    # A link that signs in must not end up in a log.
    login = login_name() if sys.stderr.isatty() else None
    asyncio.run(serve.run(common.settings(), address, port, login))


@command(commands)
def mcp(common: CommonFlags) -> None:
    """Serve the team as MCP tools, over stdio."""
    import asyncio

    from chordal.server import mcp
    from chordal.service.cluster_handle import ClusterHandle
    from chordal_cluster.settings import login_name

    asyncio.run(mcp.over_stdio(ClusterHandle(common.settings()), login_name()))


@command(token)
def create(
    common: CommonFlags,
    name: Name,
    role: Annotated[str, flag("ROLE", "user, approver, viewer or operator.", "--role")],
    scope: Annotated[str | None, flag("NAME", "It sees only this. A user needs one.")] = None,
    context: Annotated[Path | None, flag("FILE", "The context of the jobs that it starts.")] = None,
    group: Annotated[list[str] | None, flag("NAME", "An approver's. It may have several.")] = None,
    expires: Annotated[str | None, flag("TIME", "Such as 90s, 15m, 12h or 30d.")] = None,
) -> None:
    """Make a token, and print it. It is shown only this once."""
    made = common.client.token_create(
        name, role, scope=scope, context=context, groups=group or (), expires=expires
    )
    common.report(made, made.token)


@command(token)
def list_(common: CommonFlags) -> None:
    """List the tokens' names, roles and scopes."""
    tokens = common.client.token_list()
    rows = [["NAME", "ROLE", "SCOPE", "GROUPS", "CREATED", "EXPIRES"]]
    for t in tokens:
        made = f"{t.created_at.astimezone():%Y-%m-%d}"
        ends = f"{t.expires_at.astimezone():%Y-%m-%d %H:%M}" if t.expires_at else ""
        rows.append([t.name, t.role, t.scope or "", ",".join(t.groups), made, ends])
    common.report(tokens, output.table(rows) if tokens else "No tokens.")


@command(token)
def revoke(common: CommonFlags, name: Name) -> None:
    """End a token at once, with its open streams and the browsers that it signed in."""
    gone = common.client.token_revoke(name)
    common.report(gone, f'Revoked "{gone.name}".')
