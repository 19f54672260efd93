"""A job as one self-contained HTML page."""

import asyncio

from chordal.report import html
from chordal.service.cluster_handle import ClusterHandle
from chordal.views import job_tree

MOST_JOBS_READ = 50


async def page(cluster: ClusterHandle, job: str) -> str:
    store = await cluster.jobs()
    tree = await job_tree.read(store, await cluster.find(job))
    instructions: dict[str, str] = {}
    for ref in [each.stored.ref for each in tree.top.tree()][:MOST_JOBS_READ]:
        found = await store.instructions(ref)
        instructions |= {f"{ref.team}.{name}": text for name, text in found.items()}
    return await asyncio.to_thread(html.render, tree, dict(sorted(instructions.items())))
