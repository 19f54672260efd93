"""A job as one self-contained HTML page."""

import asyncio

from chordal.report import html
from chordal.service.cluster_handle import ClusterHandle
from chordal.views import job_tree


async def page(cluster: ClusterHandle, job: str) -> str:
    tree = await job_tree.read(await cluster.jobs(), await cluster.find(job))
    return await asyncio.to_thread(html.render, tree)
