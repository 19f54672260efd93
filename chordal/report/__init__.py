"""A job as one self-contained HTML page."""

import asyncio

from chordal.report import html
from chordal.views import job_tree
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef


async def page(jobs: Jobs, job: JobRef) -> str:
    return await asyncio.to_thread(html.render, await job_tree.read(jobs, job))
