"""Keeps a model from sending a job's private data out in an address that it has composed."""

from yarl import URL

from chordal_cluster.store import threads
from chordal_cluster.store.rows import JobRef, StoredJob
from chordal_cluster.store.search import StoredIndex
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import InputError
from chordal_schemas.team.spec import BUILT_IN_TOOLS
from chordal_schemas.text import clip
from chordal_worker_pool.tools.web import addresses, known_addresses
from chordal_worker_pool.worker import Attempt

WHY = (
    "A model composed this address, and the job can hold private data. Approve only if the "
    "address gives none away. To trust its host for good, add it to `web.allow` in the team file."
)


async def why_ask(attempt: Attempt, url: str) -> str:
    """Why a person must approve fetching `url`. Empty if nobody need."""
    return WHY if not _is_allowed(attempt, url) and await _may_be_in(attempt, url) else ""


async def check_redirect(attempt: Attempt, url: str, target: URL) -> None:
    """An allowed host may redirect to any address that it is given."""
    leaves = _is_allowed(attempt, url) and not _is_allowed(attempt, str(target))
    if leaves and await _may_be_in(attempt, url):
        raise InputError(
            f"It redirects to {clip(str(target), 2000)}, whose host is not in the team's "
            "`web.allow`. Fetch that address if you need it."
        )


def _is_allowed(attempt: Attempt, url: str) -> bool:
    allow = attempt.team.spec.web.allow
    return allow if isinstance(allow, bool) else addresses.is_at(url.strip(), allow)


async def _may_be_in(attempt: Attempt, url: str) -> bool:
    lease = attempt.lease
    if (address := addresses.canonical(url)) is None:
        return False  # It cannot be fetched.
    with lease.stopwatch.stopped():
        top = JobRef(lease.home, lease.root)
        root = await attempt.jobs.load(top, subtasks=False, outputs=False)
        if known_addresses.had(root, address) or not await _can_be_held(attempt, root):
            return False
        return not await known_addresses.has(attempt, root, address)


async def _can_be_held(attempt: Attempt, root: StoredJob) -> bool:
    lease, top, settings = attempt.lease, attempt.node.team, root.job_settings
    # A process that was given only a sub-team's folder cannot tell what the teams above it have.
    if top.name != lease.home or settings.workspace or settings.context:
        return True
    if any(map(_has_own_sources, top.tree().values())):
        return True
    if top.spec.supervisor.plan and attempt.work.input is not None:
        return True
    given = (await attempt.jobs.load(root.ref, subtasks=False)).submission
    if any(each.input is not None for each in (given, *(given.plan or ()))):
        return True
    if given.background or given.history or await threads.earlier_turns(attempt):
        return True
    for team in top.tree().values():
        for scope in {None, settings.scope}:
            if await StoredIndex(lease.connection, team.index_name, scope).head():
                return True
    return False


def _has_own_sources(team: Team) -> bool:
    workers, sandbox = team.spec.workers.values(), team.spec.sandbox
    has_code = any(each.is_code or each.has_steps for each in workers)
    has_tools = any(tool.use not in BUILT_IN_TOOLS for each in workers for tool in each.tools)
    return team.spec.memory or has_code or has_tools or bool(sandbox.read)
