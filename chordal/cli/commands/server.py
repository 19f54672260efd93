"""Commands that serve the team to browsers, programs and assistants, and say who may use it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chordal.cli import output
from chordal.cli.options import CommonFlags, Owner, command

if TYPE_CHECKING:
    from chordal_schemas.access import Token

commands = typer.Typer()
token = typer.Typer(help="Make, list and revoke the server's tokens.")
commands.add_typer(token, name="token")
Name = Annotated[str, typer.Argument(metavar="NAME", help="Verdicts are recorded under it.")]


@command(commands)
def serve(
    common: CommonFlags,
    address: Annotated[str, typer.Option(metavar="HOST", help="Default: loopback.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="Default 8300.")] = 8300,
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
    role: Annotated[str, typer.Option("--role", metavar="ROLE", help="user, viewer or operator.")],
    scope: Annotated[
        str | None, typer.Option(metavar="NAME", help="It sees only this. A user needs one.")
    ] = None,
    context: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The context of the jobs that it starts.")
    ] = None,
) -> None:
    """Make a token, and print it. It is shown only this once."""
    made = common.client.token_create(name, role, scope=scope, context=context)
    common.report(made, made.token)


@command(token)
def list_(common: CommonFlags) -> None:
    """List the tokens' names, roles and scopes."""

    def describe(tokens: "list[Token]") -> str:
        rows = [
            [each.name, each.role, each.scope or "", f"{each.created_at.astimezone():%Y-%m-%d}"]
            for each in tokens
        ]
        return output.table([["NAME", "ROLE", "SCOPE", "CREATED"], *rows]) if rows else "No tokens."

    common.report(common.client.token_list(), describe)


@command(token)
def revoke(common: CommonFlags, name: Name) -> None:
    """End a token at once, with its open streams and the browsers that it signed in."""
    gone = common.client.token_revoke(name)
    common.report(gone, f'Revoked "{gone.name}".')
