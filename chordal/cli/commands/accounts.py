"""Commands for what customers may spend, what they have spent, and who decided what."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chordal.cli import options, output
from chordal.cli.options import CommonFlags, command, flag
from chordal_schemas.text import as_text, clip, dollars

if TYPE_CHECKING:
    from chordal_schemas.audit import AuditEntry
    from chordal_schemas.budgets import Budget

commands = typer.Typer()
Since = Annotated[str | None, flag("DATE", "The first day, by UTC: 2027-01-15, or 2027-01.")]
Until = Annotated[str | None, flag("DATE", "The last day, or the last month.")]
OneScope = Annotated[str | None, flag("NAME", "Only this customer's.")]
SET = "usd, tokens or per. none lifts a limit, and default goes back to the team file."


@command(commands)
def budget(
    common: CommonFlags,
    scope: Annotated[str | None, flag("NAME", "A customer. Default: the whole team.")] = None,
    set: Annotated[list[str] | None, flag("NAME=VALUE", SET)] = None,
) -> None:
    """Show or set what may be spent in a day or a month."""
    common.report(common.client.budget(scope, set=options.limits(set, "--set")), _budget)


def _budget(found: "Budget") -> str:
    has_limit = found.limit.usd is not None or found.limit.tokens is not None
    then = f"It resets on {found.reset}." if has_limit else "It has no budget."
    by_hand = f"\nFrom --set, and not the team file: {', '.join(found.set)}." if found.set else ""
    return f"{found.owner} has spent {found.use}. {then}{by_hand}"


@command(commands)
def usage(
    common: CommonFlags,
    by: Annotated[str, flag("KEYS", "Any of scope,model,worker,day. Default: scope.")] = "scope",
    since: Since = None,
    until: Until = None,
    scope: OneScope = None,
    file: Annotated[Path | None, flag("FILE", "A .csv, .jsonl or .xlsx file.", "--output")] = None,
) -> None:
    """Add up what model calls have used, also in deleted jobs."""
    rows = common.client.usage(by, since=since, until=until, scope=scope, output=file)
    if file:
        common.report({"output": str(file)}, f"Wrote {file}.")
    else:
        common.report(rows, _usage if rows else "Nothing was used.")


def _usage(rows: list[dict[str, Any]]) -> str:
    from chordal_schemas.job import Usage

    keys = [name for name in rows[0] if name not in Usage.model_fields]
    total = {name: sum(row[name] for row in rows) for name in Usage.model_fields}
    columns = {"CALLS": "requests", "INPUT": "input_tokens", "OUTPUT": "output_tokens"}
    columns["COST"] = "usd"
    if total["lost_requests"]:
        columns |= {"LOST CALLS": "lost_requests", "THEIR MOST": "lost_usd"}
    if total["unpriced_requests"]:
        columns["CALLS WITH NO PRICE"] = "unpriced_requests"

    def line(names: list[Any], row: dict[str, Any]) -> list[str]:
        amounts = (dollars(row[n]) if "usd" in n else f"{row[n]:,}" for n in columns.values())
        return [*("(none)" if each is None else clip(each, 60) for each in names), *amounts]

    lines = [line([row[name] for name in keys], row) for row in rows]
    lines += [line(["Total", *[""] * (len(keys) - 1)], total)] if rows[1:] else []
    return output.table([[*map(str.upper, keys), *columns], *lines])


@command(commands)
def audit(
    common: CommonFlags,
    since: Since = None,
    until: Until = None,
    scope: OneScope = None,
    action: Annotated[str | None, flag("NAME", "Only these, such as approved.")] = None,
) -> None:
    """List verdicts, tokens, budget changes, deletions and erasures."""
    found = common.client.audit(since=since, until=until, scope=scope, action=action)
    common.report(found, _audit if found else "Nothing is recorded.")


def _audit(entries: list["AuditEntry"]) -> str:
    rows = [["AT (UTC)", "BY", "ACTION", "SCOPE", "JOB", "WHAT"]]
    for e in entries:
        token = e.token and f"{e.token['name']} ({e.token['role']})"
        shown = e.original_arguments and f"(shown as {as_text(e.original_arguments)})"
        parts = [e.tool or e.worker, e.arguments, shown, e.reason, token, e.budget]
        about = map(as_text, filter(None, parts))
        names = clip(e.by or "", 40), e.action, clip(e.scope or "", 40), e.job or ""
        rows.append([f"{e.at:%Y-%m-%d %H:%M:%S}", *names, clip(" ".join(about), 300)])
    return output.table(rows)
