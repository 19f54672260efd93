"""Makes the job's answer from the model's `finish`, or from the one result that it passes on."""

import io
import re
from collections.abc import Mapping, Sequence

from chordal_cluster import event_loops
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.tables import export, results
from chordal_schemas import items, size_limits
from chordal_schemas.errors import CodeFailed, InputError
from chordal_schemas.journal import Reply
from chordal_schemas.team.spec import WorkerSpec
from chordal_schemas.text import clip, suggestion
from chordal_supervisor import team_functions
from chordal_supervisor.decisions import Finish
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
    return Finish(answer, supervisor.files.written, quoted=said.quoted)


async def _write_tables(supervisor: Supervisor, names: Sequence[str]) -> None:
    taken, contents = await supervisor.files.tree() or {}, dict[str, bytes]()
    async with supervisor.tables() as tables:
        for name in names:
            if (
                table := tables.get(name) or results.named(tables, name.removesuffix(".csv"))
            ) is None:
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


def assignees(job: StoredJob, workers: Mapping[str, WorkerSpec]) -> list[str]:
    """The agents that may be given the whole goal, and whose result may be passed on unread."""
    settings, asked = job.job_settings, job.submission
    if settings.thread or asked.background or asked.history or asked.plan:
        return []  # The goal alone does not say all.
    # Where others have the facts, an agent with no tools could only make them up.
    has_facts = any(each.tools or not each.calls_model for each in workers.values())
    agents = {
        name: each
        for name, each in workers.items()
        if each.output is None
        if each.agent or (each.calls_model and (each.tools or not has_facts))
    }
    # A customer sees an agent's own words only if the team says so.
    return [name for name, each in agents.items() if each.public_text or not settings.scope]


async def passed_on(supervisor: Supervisor) -> Finish | None:
    """The result of the worker that the goal was assigned to, if nothing casts doubt on it."""
    reply, job = supervisor.journal[-1], supervisor.job
    is_assigned = isinstance(reply, Reply) and [each.tool for each in reply.calls] == ["assign"]
    if not is_assigned or len(job.subtasks) != 1 or job.job_settings.forked_from:
        return None
    only, workers = job.subtasks[0].shown, supervisor.team.spec.workers
    if only.state != "done" or only.saw_part or only.dropped or only.dropped_branches:
        return None
    if only.worker not in assignees(job, workers):
        return None
    # It may only claim to have done something.
    has_tools = bool(workers[only.worker].tools or workers[only.worker].agent) and not only.cached
    if (has_tools and not only.tools) or any(e.unknown or not e.worked for e in only.tools):
        return None
    try:
        return await checked(supervisor, Finish(only.output, quoted=()))
    except InputError:
        return None
