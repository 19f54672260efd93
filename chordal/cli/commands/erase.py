"""Commands that remove a customer's data, or cached results."""

from typing import Annotated

import typer

from chordal.cli.options import CommonFlags, Scope, command, flag, switch
from chordal_schemas.errors import InputError
from chordal_schemas.text import counted, listed

commands = typer.Typer()
cache = typer.Typer(help="Clear the results that workers with `cache: true` have kept.")
commands.add_typer(cache, name="cache")


@command(commands)
def erase(
    common: CommonFlags,
    scope: Annotated[str, flag("NAME", "The customer to erase.")],
    yes: Annotated[bool, switch("--yes", "Confirm it. It cannot be undone.")] = False,
) -> None:
    """Cancel and remove a scope's jobs, files, cache, memory and index."""
    if not yes:
        raise InputError(
            "This cancels and removes the scope's jobs, files, cache, memory and index, and "
            "cannot be undone. Nothing was changed. To go ahead, add --yes."
        )
    gone = common.client.erase(scope)
    text = (
        f'Erased scope "{gone.scope}" of team "{gone.team}": {counted(gone.jobs, "job")}, '
        f"{counted(gone.cache_entries, 'cached result')} and "
        f"{counted(gone.indexed_files, 'indexed file')}."
    )
    text += f" Revoked {counted(gone.tokens, 'token')}." if gone.tokens else ""
    kept = f"now call it {gone.alias}" if gone.alias else "have no scope of that name"
    text += f"\nThe ledger and the audit log {kept}."
    if gone.lost:
        text += "\nThe store had lost the copies of these jobs, so their files may remain: "
        text += f"{listed(gone.lost)}."
    common.report(gone, text)


@command(cache)
def clear(common: CommonFlags, scope: Scope = None) -> None:
    """Remove the team's cached results, or only those of one scope."""
    gone = common.client.cache_clear(scope)
    text = f'Removed {counted(gone.cache_entries, "cached result")} of team "{gone.team}".'
    common.report(gone, text)
