"""Makes the job's answer from the model's `finish`, or from the one result that it passes on."""

import io
import re
from collections.abc import Sequence

from chordal_cluster import event_loops
from chordal_cluster.store.rows import StoredSubtask
from chordal_cluster.tables import export, results
from chordal_schemas import items, size_limits
from chordal_schemas.errors import CodeFailed, InputError
from chordal_schemas.journal import Reply
from chordal_schemas.text import clip, suggestion
from chordal_supervisor import team_functions
from chordal_supervisor.decisions import Finish
from chordal_supervisor.history import History
from chordal_supervisor.supervisor import Supervisor


async def checked(supervisor: Supervisor, said: Finish) -> Finish:
    """Raises `InputError` if the job may not end so."""
    answer = said.answer
    if wanted := team_functions.output(supervisor.team):
        try:
            answer = await wanted.check(answer, written=True)
        except (InputError, CodeFailed) as error:
            raise InputError(f"The `answer` was not accepted. {error}") from None
    if objection := await supervisor.files.objection(answer, await supervisor.visible.hidden()):
        raise InputError(f"The job cannot finish yet. Delegate what mends this. {objection}")
    if said.tables:
        await _write_tables(supervisor, said.tables)
    failed = [items.account(each) for each in supervisor.job.shown.groups if each.failed]
    if failed and isinstance(answer, str) and not wanted:
        answer = "\n".join([f"{answer}\n", *failed])
    return Finish(answer, supervisor.files.written)


async def _write_tables(supervisor: Supervisor, names: Sequence[str]) -> None:
    taken, contents = await supervisor.files.tree() or {}, dict[str, bytes]()
    async with supervisor.tables() as tables:
        known = {results.sql_name(group): each for group, each in tables.items()}
        for name in names:
            if (table := tables.get(name) or known.get(name.removesuffix(".csv"))) is None:
                hint = suggestion(name, tables)
                raise InputError(f'`tables` names "{clip(name, 80)}", which is no group. {hint}')
            stem = re.sub(r"[^\w-]", "_", table.group)[:200]
            # It must not replace the file that its rows came from.
            while f"{stem}.csv" in taken:
                stem += "-results"
            file = io.BytesIO()
            await event_loops.in_thread(export.write, "csv", table.columns, table.rows(), file)
            if file.tell() > size_limits.WORKSPACE_FILE_BYTES:
                raise size_limits.too_large(f"{stem}.csv", size_limits.WORKSPACE_FILE_BYTES)
            contents[f"{stem}.csv"] = file.getvalue()
    await supervisor.files.add(contents)


async def passed_on(supervisor: Supervisor) -> Finish | None:
    """The last subtask's result, if the plan said that it would be the answer and all went well."""
    reply, history = supervisor.journal[-1], supervisor.history
    calls = reply.calls if isinstance(reply, Reply) and history.job.chord else []
    if not (calls and all((each.arguments or {}).get("final") is True for each in calls)):
        return None
    workers = supervisor.team.spec.workers
    if (last := _last_of_round(history, {n for n, each in workers.items() if each.tools})) is None:
        return None
    is_text = isinstance(last.output, str) and last.output.strip()
    if last.worker not in workers or not (is_text or supervisor.spec.output):
        return None
    try:
        return await checked(supervisor, Finish(last.output))
    except InputError:
        return None


def _last_of_round(history: History, with_tools: set[str]) -> StoredSubtask | None:
    """The one that all the others lead to. Null if there is anything for a review to judge."""
    every = history.last_chord
    needed = {number for each in every for number in each.needs}
    ends = [each for each in every if each.number not in needed]
    if len(ends) != 1 or ends[0].shown.group or history.unfinished or history.stale:
        return None
    for each in (stored.shown for stored in every):
        has_worked = any(use.worked for use in each.tools)
        is_doubtful = any(use.unknown or not use.worked for use in each.tools)
        if each.saw_part or each.dropped or is_doubtful:
            return None
        if each.worker in with_tools and not (has_worked or each.cached):
            return None
    return ends[0]
